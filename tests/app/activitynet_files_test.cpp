// ActivityNet's annotations as toolboxes rewrite them, and the class scores that go with them.
#include "app/timed_events.hpp"

namespace reelmark::test {
namespace {

class ActivityNetFiles : public TimedEvents {
 protected:
  Finished scored_against(const std::string& name, const std::string& flags = "") const {
    const fs::path folder = fixture("cases/mmaction2-activitynet");
    here.write(name, read_bytes(folder / "anet_anno_val.json"));
    return reelmark(fmt::format("score activitynet --json --truth {} --predictions {} {}", name,
                                shell_word(folder / "predictions.json"), flags));
  }

  void write_anet_job(const std::string& annotations, const std::string& keys = "") const {
    here.write("job.toml",
               fmt::format("[datasets.anet]\nformat = 'activitynet'\nannotations = {}\nfeatures = 'tsp'\n"
                           "[evaluations.e]\ntask = 'action_localisation'\nwidth = 8\nlength = 32\n"
                           "epochs = 1\nwindow_step = 0.5\n{}",
                           annotations, keys));
  }
};

// One class is matched exactly. The other overlaps by 18/25, which passes five of the ten thresholds.
TEST_F(ActivityNetFiles, AFileWithoutSubsetsIsScoredWhole) {
  for (const auto& [name, flags] : {std::pair("anet_anno_val.json", ""),
                                    {"truth.json", ""},
                                    {"anet_anno_train.json", ""},
                                    {"anet_anno_train.json", "--split train"}}) {
    const Finished finished = scored_against(name, flags);
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_NEAR(Json::parse(finished.out)["metrics"]["map"]["value"].get<double>(), 0.75, 1e-12);
  }
  const Finished mixed = scored_against("anet_anno_full.json");
  EXPECT_EQ(mixed.code, 2);
  EXPECT_TRUE(mentions(mixed.log, {"holds the videos of all splits", "anet_anno_val.json"}));
}

TEST_F(ActivityNetFiles, ALabelIsOneClassInEitherNormalForm) {
  const auto scored = [&](const std::string& first, const std::string& second) {
    const auto video = [](const std::string& label) {
      return Json{{"annotations", Json::array({{{"label", label}, {"segment", {1, 3}}}})}};
    };
    here.write("truth.json", to_text({{"a", video(first)}, {"b", video(second)}}));
    const Json found = Json::array({{{"label", second}, {"score", 0.9}, {"segment", {1, 3}}}});
    here.write("mine.json", to_text({{"results", {{"a", found}, {"b", found}}}}));
    return reelmark("score activitynet --json --truth truth.json --predictions mine.json");
  };
  for (const Finished& finished : {scored("caf\u00e9", "cafe\u0301"), scored("cafe\u0301", "caf\u00e9")}) {
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_EQ(Json::parse(finished.out)["metrics"]["map"]["value"], 1);
  }
  const Finished alike = scored("Run", "run");
  EXPECT_EQ(alike.code, 2);
  EXPECT_TRUE(mentions(alike.log, {"'run' looks like 'Run'"}));
}

TEST_F(ActivityNetFiles, AFileForEachSplitIsTheSameDataset) {
  write_activitynet();
  write_anet_job("'truth.json'");
  const Json published = run()["results"][0];
  const Json truth = read_json_object(here / "truth.json");
  Json files;
  for (const auto& [id, entry] : truth["database"].items())
    files[to_plain_text(entry["subset"])]["v_" + id] = {{"duration_second", entry["duration"]},
                                                        {"annotations", entry["annotations"]}};
  here.write("anet_anno_train.json", to_text(files["training"]));
  here.write("anet_anno_val.json", to_text(files["validation"]));
  write_anet_job("['anet_anno_train.json', 'anet_anno_val.json']");
  const Json split = run()["results"][0];
  EXPECT_EQ(split["submission_file"], published["submission_file"]);
  EXPECT_EQ(split["metrics"], published["metrics"]);

  fs::rename(here / "anet_anno_val.json", here / "other.json");
  write_anet_job("['anet_anno_train.json', 'other.json']");
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"other.json", "no 'subset', so its name must"}));
}

TEST_F(ActivityNetFiles, AVideoWithoutClassScoresCountsAsFailed) {
  write_activitynet();
  Json scores = {{"class", {class_name(0), class_name(1), class_name(2)}}};
  for (int video = training_videos + 1; video < all_videos; ++video)
    scores["results"][id_of(video)] = {0.5, 0.3, 0.2};
  here.write("scores.json", to_text(scores));
  write_anet_job("'truth.json'", "class_scores = 'scores.json'");
  const Finished refused = reelmark("run job.toml");
  EXPECT_EQ(refused.code, 1);
  EXPECT_TRUE(mentions(refused.log, {"video_00032: has no class scores", "max_failed"}));
  const Json row = run("--set max_failed=0.1")["results"][0];
  EXPECT_EQ(row["status"], "partial");
  EXPECT_EQ(row["counts"]["scored"], 11);
}

TEST_F(ActivityNetFiles, FeaturesAtAnotherStepAreRefused) {
  write_activitynet();
  write_anet_job("'truth.json'");
  const Finished finished = reelmark("run job.toml --set evaluations.e.window_step=1");
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"cover 2.00 times", "window_step = 0.5 would fit"}));
}

}  // namespace
}  // namespace reelmark::test
