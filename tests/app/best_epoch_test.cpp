// SEVERE scores the epoch that did best on the test split. A row gives that figure beside the last epoch's.
#include "app/on_cycles.hpp"
#include "app/stripes.hpp"

namespace reelmark::test {
namespace {

constexpr const char* severe_training = R"([evaluations.e]
task = "finetune"
recipe = "severe"
epochs = 4
milestones = []
learning_rate = 0.003
batch_size = 16
micro_batch = 8
clips_per_epoch = 2
precise_norm_batches = 1
reduced_copies = false
augment = { crop = "centre", flip = false }
)";

TEST_F(OnStripes, TheBestEpochStandsBesideTheLast) {
  // The test videos get the wrong classes, so that learning lowers the score.
  const Names headings = {"east", "south-east", "south", "south-west",
                          "west", "north-west", "north", "north-east"};
  std::string list = read_text(here / "clips.csv");
  for (std::size_t i = 0; i < headings.size(); ++i) {
    const std::size_t first = list.find('\n' + headings[i] + '/');
    for (int video = 0; video < 2; ++video) {
      const std::string label = ',' + headings[i] + ",test";
      list.replace(list.find(label, first), label.size(),
                   ',' + headings[(i + 2) % headings.size()] + ",test");
    }
  }
  here.write("clips.csv", list);
  write_job(severe_training);
  const Finished finished = reelmark("run job.toml", 2);
  ASSERT_EQ(finished.code, 0) << finished.log;
  const Json row = results()["results"][0];
  EXPECT_TRUE(mentions(finished.out, {"best_on_test_accuracy"}));
  EXPECT_EQ(row["primary_metric"], "accuracy");
  EXPECT_EQ(row["chosen"]["epoch"], 4);

  const Json chosen = run("--cache other --set evaluations.e.select=test", 2)["results"][0];
  ASSERT_LT(chosen["chosen"]["epoch"], 4);
  EXPECT_EQ(row.at("best_on_test")["epoch"], chosen["chosen"]["epoch"]);
  EXPECT_EQ(row["metrics"].at("best_on_test_accuracy"), chosen["metrics"]["accuracy"]);

  const Finished cached = reelmark("run job.toml --set evaluations.e.select=test");
  EXPECT_EQ(occurrences(cached.log, "epoch 1 of"), 0);
  EXPECT_EQ(results()["results"][0]["weights_file"], chosen["weights_file"]);
}

TEST_F(OnStripes, OtherTestVideosKeepTheTrainingAndGetNoBestEpoch) {
  write_job(severe_training);
  const Json first = run("--set evaluations.e.epochs=1")["results"][0];
  std::string list = read_text(here / "clips.csv");
  const std::size_t end = list.find(",test");
  const std::size_t start = list.rfind('\n', end);
  here.write("clips.csv", list.erase(start, list.find('\n', end) - start));
  const Finished finished = reelmark("run job.toml --set evaluations.e.epochs=1");
  EXPECT_TRUE(mentions(finished.log, {"its best epoch is not known"}));
  EXPECT_EQ(results()["results"][0]["weights_file"], first["weights_file"]);
  EXPECT_FALSE(results()["results"][0].contains("best_on_test"));
}

TEST_F(Counting, TheBestEpochStandsBesideTheLast) {
  film("train", 60, 8);
  film("val", 60, 10);
  write("epochs = 2\nclips_per_epoch = 1");
  const Json row = run()["results"][0];
  const Json chosen = run("--cache other --set evaluations.e.select=test")["results"][0];
  EXPECT_EQ(row["chosen"]["epoch"], 2);
  EXPECT_EQ(row.at("best_on_test")["epoch"], chosen["chosen"]["epoch"]);
  EXPECT_EQ(row["metrics"].at("best_on_test_relative_error"), chosen["metrics"]["relative_error"]);

  const Json last = run("--set evaluations.e.best_epoch=false")["results"][0];
  EXPECT_FALSE(last.contains("best_on_test"));
  EXPECT_EQ(last["metrics"]["relative_error"], row["metrics"]["relative_error"]);

  const Json unaided = run("--cache third --set evaluations.e.best_epoch=false")["results"][0];
  EXPECT_TRUE(unaided.at("training").at("validation").empty());
  EXPECT_EQ(unaided["chosen"]["epoch"], 2);
  EXPECT_EQ(unaided["metrics"]["relative_error"], row["metrics"]["relative_error"]);
}

}  // namespace
}  // namespace reelmark::test
