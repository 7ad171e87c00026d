#include "app/on_stand_ins.hpp"
#include "app/stripes.hpp"
#include "data/perception_stand_in.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::test {
namespace {

TEST_F(OnStripes, AnEvaluationThatSuitsNothingIsListedAsSkipped) {
  write_job(
      "[evaluations.near]\ntask = 'knn'\nneighbours = 3\n[evaluations.own_head]\ntask = 'classify'\n"
      "[evaluations.counts]\ntask = 'repetition_count'\n");
  const Finished finished = reelmark("run job.toml", 2);
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(results()["results"].size(), 1);
  const Json skipped = results()["skipped"];
  ASSERT_EQ(skipped.size(), 2);
  EXPECT_EQ(skipped[0]["model"], "tiny");
  EXPECT_TRUE(mentions(skipped[0]["reason"], {"needs a checkpoint with a classifier"}));
  EXPECT_TRUE(mentions(skipped[1]["reason"], {"takes the format ucfrep"}));
  EXPECT_TRUE(
      mentions(finished.out, {"skipped own_head of tiny on clips: classify needs", "skipped counts: "}));
  EXPECT_TRUE(mentions(read_text(here / "runs/job/results.csv"), {"own_head,classify,tiny,,clips,skipped"}));
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"Skipped", "takes the format ucfrep"}));
  for (const std::string format : {"markdown", "latex", "csv --leaderboards"})
    EXPECT_TRUE(mentions(reelmark("report runs/job --format " + format).out, {"takes the format ucfrep"}));

  EXPECT_EQ(run("--only near")["skipped"].size(), 0);
  EXPECT_EQ(reelmark("run job.toml --only own_head").code, 2);
}

TEST_F(OnStandIns, TheSevereJobsRunWithoutPersonBoxes) {
  fs::remove(here / "data/ucf101_24/person_boxes.csv");
  for (const char* job : {"severe-full.toml", "severe-tasks.toml", "severe-plus-plus.toml"}) {
    const Finished checked = shipped("check", job, {}, "--only cnn");
    EXPECT_EQ(checked.code, 0) << checked.out;
    EXPECT_TRUE(mentions(checked.out, {"skipped detection on ucf101_24", "person_boxes.csv does not exist"}));
  }
  const std::string detection = "--only cnn --only detection";
  EXPECT_EQ(finished_rows(shipped("run", "severe-tasks.toml", {"detection"}, detection)), 1);
  EXPECT_TRUE(mentions(to_text(results()["skipped"]), {"datasets.ucf101_24.boxes"}));
  // A file that the user names must be there.
  EXPECT_EQ(
      shipped("run", "severe-tasks.toml", {}, detection + " --set datasets.ucf101_24.boxes=typo.csv").code,
      2);
}

TEST_F(Program, ThePerceptionJobRunsWithoutGroundedBoxesOrAServer) {
  PerceptionStandIn{}.write(here / "data/perception_test");
  fs::remove(here / "data/perception_test/grounded_boxes.csv");
  const Finished finished = shell(
      here, "REELMARK_DATA=data " +
                command(fmt::format("run {} --out runs/job --model net={} --only grounded --only answers "
                                    "--only multiple_choice",
                                    shell_word(source_folder() / "jobs/perception-test.toml"),
                                    shell_word(fixture("models/videomae")))));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(results()["results"].size(), 3);
  EXPECT_TRUE(mentions(finished.out, {"skipped answers: ", "needs a model with an endpoint",
                                      "skipped grounded on perception_test", "grounded_boxes.csv"}));
}

TEST(ShippedJobs, ADatasetFromYouTubeMayLackSomeVideos) {
  for (const char* job : {"site.toml", "few-shot-data.toml"}) {
    const Setting loaded = parse_toml(read_text(source_folder() / "jobs" / job), job, {});
    for (const Setting& dataset : loaded.at("datasets").entries()) {
      const std::string format = dataset.at("format").text();
      const bool is_from_youtube =
          format.starts_with("finegym") || format == "activitynet" || dataset.name.starts_with("kinetics");
      EXPECT_EQ(dataset.number_or("max_failed", 0, 0, 1) > 0, is_from_youtube) << dataset.name;
    }
  }
}

}  // namespace
}  // namespace reelmark::test
