#include "helpers/program.hpp"
#include "metrics/scorers/golden.hpp"

namespace reelmark::test {
namespace {

TEST_F(Program, AScoreOfPartOfTheTruthIsPrintedAndFails) {
  for (const auto& [task, folder, file] : {std::tuple{"object-tracking", "object_tracking", "pred.json"},
                                           {"point-tracking", "point_tracking", "pred.json"},
                                           {"grounded-question", "grounded_question", "pred.json"},
                                           {"tapvid", "tapvid", "pred_first.json"}}) {
    const Golden golden(folder);
    Json predictions = read_json_object(golden.folder / file);
    predictions.erase(predictions.begin());
    here.write("some.json", to_text(predictions));
    const std::string score = fmt::format("score {} --truth {} --predictions some.json --json ", task,
                                          shell_word(golden.folder / "gt.json"));
    const Finished partial = reelmark(score);
    EXPECT_EQ(partial.code, 1) << task;
    EXPECT_TRUE(mentions(partial.log, {"--allow-partial"}));
    EXPECT_EQ(Json::parse(partial.out)["status"], "partial");

    const Finished allowed = reelmark(score + "--allow-partial");
    EXPECT_EQ(allowed.code, 0);
    EXPECT_EQ(allowed.out, partial.out);
    EXPECT_EQ(reelmark(score + "--correct omissions").code, 0);
  }
}

TEST_F(Program, AScoreOfAnEmptyFileFails) {
  here.write("truth.csv", "id,label\na,cat\nb,dog\n");
  const std::string ava = "ava --truth " + shell_word(Golden("ava").folder / "gt.csv") + " --label-map " +
                          shell_word(Golden("ava").folder / "labelmap.pbtxt");
  for (const auto& [task, empty] : std::vector<std::pair<std::string, std::string>>{
           {"classification --truth truth.csv", "id,label\n"},
           {ava, ""},
           {"charades --truth " + shell_word(Golden("charades").folder / "gt.csv"), ""},
           {"activitynet --truth " + shell_word(Golden("activitynet").folder / "gt.json"),
            R"({"results": {}})"}}) {
    here.write("empty", empty);
    const Finished finished = reelmark("score " + task + " --predictions empty --json");
    ASSERT_EQ(finished.code, 1) << task << finished.log;
    EXPECT_EQ(Json::parse(finished.out)["counts"]["scored"], 0);
  }
}

}  // namespace
}  // namespace reelmark::test
