#include "app/on_cycles.hpp"
#include "app/on_motion.hpp"
#include "app/on_squares.hpp"
#include "app/stripes.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

constexpr const char* brief_finetuning =
    "[evaluations.e]\ntask = 'finetune'\nepochs = 1\nclips_per_epoch = 1\nbatch_size = 16\n"
    "trained = 'head'\nbatch_norm = 'frozen'\n";

TEST_F(OnStripes, MaxFailedHoldsForEachSplit) {
  write_job("[evaluations.e]\ntask = 'knn'\nneighbours = 3\n");
  // These are 6 of the 48 videos, and of the 16 in the test split.
  for (const char* video : {"east/002", "east/005", "west/002", "west/005", "north/002", "north/005"})
    fs::remove(here / (std::string(video) + ".mp4"));
  EXPECT_EQ(reelmark("run job.toml --set max_failed=0.25").code, 1);
  const Json row = results()["results"][0];
  EXPECT_EQ(row["status"], "failed");
  EXPECT_TRUE(mentions(row.value("error", ""), {"6 of 16 videos", "'test'", "max_failed = 0.25"}));
  EXPECT_EQ(reelmark("check job.toml --set max_failed=0.25").code, 2);
  EXPECT_EQ(reelmark("extract job.toml --set max_failed=0.25").code, 1);
  EXPECT_EQ(run("--set max_failed=0.375")["results"][0]["counts"]["scored"], 10);
}

TEST_F(OnStripes, ADatasetsMaxFailedReplacesTheJobs) {
  write_job("[evaluations.e]\ntask = 'knn'\nneighbours = 3\n");
  fs::remove(here / "east/005.mp4");
  EXPECT_EQ(run("--set datasets.clips.max_failed=0.1")["results"][0]["status"], "partial");
  const Finished strict = reelmark("run job.toml --set max_failed=0.5 --set datasets.clips.max_failed=0");
  EXPECT_EQ(strict.code, 1);
  EXPECT_TRUE(mentions(strict.log, {"over datasets.clips.max_failed = 0"}));
  EXPECT_EQ(reelmark("run job.toml --set datasets.clips.max_failed=5").code, 2);
}

TEST_F(OnStripes, VideosLostInFinetuningCountAsIfMissingFromTheStart) {
  write_job(brief_finetuning);
  reelmark("check job.toml");  // It is the videos' trial.
  const Fault fault{.action = "rm north/000.mp4 west/005.mp4", .on = "north/000.mp4"};
  const Finished finished = shell(here, fault.variables() + command("run job.toml --set max_failed=0.1"));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"north/000.mp4: vanished during the run"}));
  const Json lost = results();
  EXPECT_EQ(lost["failed_videos"].size(), 2);
  EXPECT_EQ(to_text(lost["results"][0]["counts"]),
            R"({"listed":16,"failed":1,"scored":15,"train":31,"val":0,"train_failed":1})");
  expect_same_scores(lost["results"], run("--set max_failed=0.1 --cache other")["results"]);
}

TEST_F(OnStripes, AVideoLostInTheTestIsHeldToMaxFailedOnTwoRanks) {
  write_job(brief_finetuning);
  fs::copy_file(here / "west/005.mp4", here / "spare.mp4");
  const Fault fault{.action = "rm west/005.mp4", .on = "/trained/"};
  const auto disturbed = [&](const std::string& flags) {
    fs::copy_file(here / "spare.mp4", here / "west/005.mp4", fs::copy_options::overwrite_existing);
    return shell(here, fault.variables() + command("run job.toml " + flags, 2));
  };
  EXPECT_EQ(disturbed("--cache first").code, 1);
  EXPECT_TRUE(mentions(results()["results"][0].value("error", ""), {"1 of 16 videos", "max_failed"}));
  const Finished lenient = disturbed("--set max_failed=0.1");
  EXPECT_EQ(lenient.code, 0) << lenient.log;
  EXPECT_TRUE(mentions(lenient.log, {"west/005.mp4: vanished"}));
  EXPECT_EQ(results()["results"][0]["counts"]["scored"], 15);
}

TEST_F(OnStripes, AVideoThatCannotBeReadOnceGetsASecondTry) {
  write_job(brief_finetuning);
  reelmark("check job.toml");  // It is the videos' trial.
  const Fault fault{.action = "unreadable", .on = "north/000.mp4"};
  const Finished finished = shell(here, fault.variables() + command("run job.toml"));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"trying again"}));
  EXPECT_EQ(results()["results"][0]["status"], "ok");
}

TEST_F(OnMotion, AVideoLostWhileTrokensReadsItCountsAgainstMaxFailed) {
  write_motion_job(3,
                   "episodes = 20\nmatcher = {name = 'trokens', points = 16, train_queries = 1, epochs = 0}");
  const Fault fault{.action = "rm cache/synthetic/motion-3-0/45-left/000.mp4", .on = "/trained/"};
  const Finished finished = shell(here, fault.variables() + command("run job.toml --set max_failed=0.1"));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"45-left/000.mp4: vanished"}));
  EXPECT_EQ(results()["results"][0]["status"], "partial");
}

TEST_F(ActionDetection, LostAndShortFilmsCountAgainstMaxFailed) {
  write_squares(here.path(), 4, 4);
  // The first two films are for training and the last two for testing.
  ASSERT_EQ(shell(here,
                  "cd annotations && grep film000002 ava_train_v2.2.csv >>ava_val_v2.2.csv && "
                  "sed -i /film000002/d ava_train_v2.2.csv && "
                  "echo -film000000,0009,0.1,0.1,0.4,0.4,1,0 >>ava_train_v2.2.csv")
                .code,
            0);
  write("r2plus1d", "epochs = 1");
  reelmark("check job.toml");  // It is the videos' trial.
  const Fault fault{.action = "rm videos/-film000003.mp4", .on = "film000003.mp4"};
  const Finished finished = shell(here, fault.variables() + command("run job.toml --set max_failed=0.5"));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"before its keyframe 9", "film000003): vanished"}));
  const Json row = results()["results"][0];
  EXPECT_EQ(to_text(row["counts"]),
            R"({"listed":2,"failed":1,"scored":1,"train":1,"val":0,"train_failed":1})");

  ASSERT_EQ(shell(here, "sed -i '/film00000[03]/d' annotations/*.csv").code, 0);
  EXPECT_EQ(run()["results"][0]["metrics"]["map"]["value"], row["metrics"]["map"]["value"]);
}

TEST_F(Counting, LostAndShortVideosCountAgainstMaxFailed) {
  film("train", 48, 8);
  for (const int period : {8, 10, 12}) film("val", 40, period);
  write_cycles(here / "annotations/val/val_40_12.mat", {1, 41, 81});
  write("epochs = 1\nclips_per_epoch = 1");
  EXPECT_TRUE(mentions(reelmark("check job.toml").out, {"val_40_12.mp4: has 40 frames", "1 error"}));
  const Fault fault{.action = "rm videos/val_40_10.mp4", .on = "val_40_10.mp4"};
  const Finished finished = shell(here, fault.variables() + command("run job.toml --set max_failed=0.7"));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"val_40_10.mp4: vanished"}));
  EXPECT_EQ(results()["results"][0]["status"], "partial");
  EXPECT_EQ(results()["results"][0]["counts"]["scored"], 1);
  EXPECT_EQ(results()["failed_videos"].size(), 2);
}

}  // namespace
}  // namespace reelmark::test
