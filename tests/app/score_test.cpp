#include "helpers/program.hpp"
#include "metrics/scorers/golden.hpp"

namespace reelmark::test {

namespace {

class ScoreCommand : public Program {
 protected:
  Json scored(const std::string& task, const std::string& truth, const std::string& predictions) const {
    here.write("the truth.csv", truth);
    here.write("my predictions.csv", predictions);
    const Finished finished =
        reelmark("score " + task + " --truth 'the truth.csv' --predictions 'my predictions.csv' --json");
    EXPECT_EQ(finished.code, 0) << finished.log;
    return Json::parse(finished.out)["metrics"];
  }
};

TEST_F(ScoreCommand, PrintsTheHeadlineWithItsIntervalAndWarnsOnStderr) {
  const Golden golden("activitynet");
  const std::string files = fmt::format("score activitynet --truth {0}/gt.json --predictions {0}/pred.json",
                                        shell_word(golden.folder));
  const Finished finished = reelmark(files);
  EXPECT_EQ(finished.code, 0);
  EXPECT_TRUE(
      mentions(finished.out, {"activitynet, by the official evaluator", "21.30  [", "0.95", "Activity J"}));
  EXPECT_TRUE(mentions(finished.log, {"without predictions"}));
  EXPECT_EQ(reelmark(files, 2).out, finished.out);
  EXPECT_EQ(occurrences(reelmark(files + " --no-intervals").out, "["), 0);
}

TEST_F(ScoreCommand, LabelsAndScoresAreRankedAlike) {
  const std::string truth = "path,label,split\na,cat,val\nb,cat,val\nc,cat,val\nd,dog,val\ne,dog,train\n";
  for (const char* predictions :
       {"id,label\na,cat\nb,dog\nc,Cat\nd,dog\n", "id,cat,dog\na,0.9,0.1\nb,0.2,0.8\nc,3,-1\nd,0,1\n",
        "\xEF\xBB\xBFID;Label;Score\r\na;dog;1\r\na;cat;2\r\nb;dog;1\r\nc;cat;1\r\nd;dog;1\r\n"}) {
    const Json metrics = scored("classification", truth, predictions);
    EXPECT_DOUBLE_EQ(metrics["accuracy"]["value"], 0.75);
    EXPECT_DOUBLE_EQ(metrics["mean_per_class"]["value"], (2.0 / 3 + 1) / 2);
  }
}

TEST_F(ScoreCommand, CountsAreRoundedAndTheirErrorsRelative) {
  const Json metrics = scored("repetition-count", "id,count\na,10\nb,4\nc,5\n", "id,count\na,8.6\nb,8\n");
  EXPECT_DOUBLE_EQ(metrics["relative_error"]["value"], (0.1 + 1 + 1) / 3);
  EXPECT_DOUBLE_EQ(metrics["off_by_one"]["value"], 1.0 / 3);
}

TEST_F(ScoreCommand, TheIntervalOfARateIsNearTheBinomialOne) {
  std::string truth = "id,label\n";
  std::string predictions = truth;
  for (int video = 0; video < 900; ++video) {
    truth += fmt::format("{},{}\n", video, video % 2);
    predictions += fmt::format("{},0\n", video);
  }
  const Json accuracy = scored("classification", truth, predictions)["accuracy"];
  EXPECT_NEAR(accuracy["high"], 0.5 + 1.96 * 0.5 / 30, 0.005);
  EXPECT_NEAR(accuracy["low"], 0.5 - 1.96 * 0.5 / 30, 0.005);
}

TEST_F(ScoreCommand, BadArgumentsAreNamed) {
  for (const auto& [arguments, cause] :
       {std::pair("activity-net --truth a --predictions b", "did you mean 'activitynet'"),
        {"ava --truth a", "needs --truth and --predictions"},
        {"ava --truth absent.csv --predictions b --label-map all", "absent.csv"},
        {"ava --truth a --predictions b --evaluator slow", "has no evaluator 'slow'"},
        {"ava --truth a --predictions b --correct row-cap", "did you mean 'row_cap'"},
        {"charades --truth a --predictions b --mode first", "takes no --mode"}}) {
    const Finished finished = reelmark(std::string("score ") + arguments);
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

}  // namespace

}  // namespace reelmark::test
