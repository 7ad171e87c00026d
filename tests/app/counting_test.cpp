#include "app/on_cycles.hpp"

namespace reelmark::test {
namespace {

TEST_F(Counting, LearnsToCountOnTwoRanks) {
  for (int period = 6; period < 22; period += 2) film("train", 130, period);
  for (const int period : {7, 9, 13, 17, 21}) film("val", 120, period);
  write("epochs = 15\nlearning_rate = 0.005\nmilestones = [11]\nweight_decay = 0");
  const Finished finished = reelmark("run job.toml", 2);
  ASSERT_EQ(finished.code, 0) << finished.log;
  const Json row = results()["results"][0];
  // The counts are 17, 13, 9, 7 and 5, on which the best constant, 7, has an error of 0.33.
  const double error = row["metrics"]["relative_error"]["value"];
  EXPECT_LT(error, 0.2);
  EXPECT_EQ(row["metrics"]["relative_error"]["higher_is_better"], false);
  EXPECT_TRUE(mentions(finished.out, {fmt::format(" {:.3f} [", error)}));
  const Finished scored =
      reelmark("score repetition-count --json --truth annotations/val --predictions runs/job/" +
               to_plain_text(row["submission_file"]));
  Json of_last_epoch = row["metrics"];
  of_last_epoch.erase("best_on_test_relative_error");
  EXPECT_EQ(Json::parse(scored.out)["metrics"], of_last_epoch);
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"counting: 5 cached, 0 to compute"}));
}

TEST_F(Counting, ResumesToTheSameWeights) {
  film("train", 60, 8);
  film("val", 60, 10);
  write("epochs = 12\nclips_per_epoch = 2\nselect = 'test'");
  const Json whole = run()["results"][0];
  shell(here,
        fmt::format(
            "({}) 2>log & until grep -qs 'epoch 2 of' log; do sleep 0.01; done; pkill -TERM -f '{}'; wait",
            command("run job.toml --cache " + (here / "other").string()),
            "^[^ ]*reelmark run job.toml --cache " + (here / "other").string()));
  const Finished resumed = reelmark("run job.toml --cache other");
  EXPECT_TRUE(mentions(resumed.log, {"resuming after step"}));
  EXPECT_EQ(results()["results"][0]["training"], whole["training"]);
}

TEST_F(Counting, AVideoShorterThanItsAnnotationIsNamed) {
  film("train", 60, 8);
  film("val", 60, 10);
  write_cycles(here / "annotations/val/val_60_10.mat", {1, 41, 81});
  write("");
  const Finished finished = reelmark("run job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"val_60_10.mp4: has 60 frames", "runs to frame 81"}));
}

}  // namespace
}  // namespace reelmark::test
