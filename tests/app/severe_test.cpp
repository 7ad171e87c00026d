#include "app/on_stand_ins.hpp"

namespace reelmark::test {
namespace {

TEST_F(OnStandIns, TheRecommendedSubsetStandsBesideThePublishedRows) {
  const Finished finished =
      shipped("run", "severe.toml", {"domain", "samples", "granularity", "multi_label", "counting"}, "", 2);
  EXPECT_EQ(finished_rows(finished), 2 * 9);
  EXPECT_TRUE(mentions(
      finished.out,
      {"SEVERE, finetuned", "this run", "Tubelet-Contrast", "66.6", "best epoch on test", "SIGMA-DINO",
       "2203.14221", "SSv2: unlike cnn, vit has recipe videomae_ssv2", "* not the published videos"}));
  EXPECT_TRUE(finished.out.ends_with(read_text(here / "runs/job/severe.txt")));
  EXPECT_EQ(results()["results"].back()["primary_metric"], "relative_error");
}

TEST_F(OnStandIns, TheDomainJobRuns) {
  EXPECT_EQ(finished_rows(shipped("run", "severe-domain.toml", {"domain", "domain_linear"})),
            2 * (11 + 11 + 10));
}

TEST_F(OnStandIns, TheSamplesJobRunsWithSeveralSeeds) {
  const Finished finished = shipped("run", "severe-samples.toml", {"samples"},
                                    "--only cnn --set 'evaluations.samples.subset_seed=[99999, 19]' --set "
                                    "'evaluations.samples.train_samples=[2, 1000]'");
  EXPECT_EQ(finished_rows(finished), 4 * 2 * 2);
  EXPECT_TRUE(mentions(finished.out, {"(2 seeds)"}));
}

TEST_F(OnStandIns, TheGranularityJobRuns) {
  EXPECT_EQ(finished_rows(shipped("run", "severe-granularity.toml", {"granularity"})), 2 * 6);
  EXPECT_TRUE(mentions(read_text(here / "runs/job/severe++.txt"), {"SEVERE++, granularity", "ViCLIP"}));
}

TEST_F(OnStandIns, TheTaskJobRuns) {
  EXPECT_EQ(finished_rows(shipped("run", "severe-tasks.toml",
                                  {"multi_label", "arrow_of_time", "counting", "detection", "localisation"})),
            2 * 10);
}

TEST_F(OnStandIns, TheWholeGridsRun) {
  Names trainings = {"counting", "detection",   "domain",      "domain_linear",
                     "samples",  "granularity", "multi_label", "arrow_of_time"};
  const Finished full = shipped("run", "severe-full.toml", trainings, "--only cnn");
  EXPECT_EQ(finished_rows(full), 5 + 6 + 4 * 5 + 6 + 5);
  EXPECT_EQ(occurrences(full.out, "seeds)"), 0);  // Gym-99 is in two evaluations.
  trainings.emplace_back("localisation");
  EXPECT_EQ(finished_rows(shipped("run", "severe-plus-plus.toml", trainings, "--only vit")),
            32 + 4 * 5 + 6 + 10);
}

TEST_F(OnStandIns, TheRecipesAreThePublishedOnes) {
  const Finished finished = shipped("check", "severe-plus-plus.toml", {}, "--json");
  EXPECT_EQ(finished.code, 0) << finished.out;
  const Json report = Json::parse(finished.out);
  std::map<std::string, std::string> recipes;
  std::map<std::string, Json> cnn_settings;
  for (const Json& unit : report["plan"]) {
    if (unit["model"] == "cnn" && unit["evaluation"] != "domain_linear")
      cnn_settings[to_plain_text(unit["dataset"])] = unit["settings"];
    Json values = Json::array();
    for (const char* key :
         {"batch_size", "clips_per_epoch", "repeats", "learning_rate", "epochs", "milestones", "layer_decay"})
      values.push_back(unit["settings"].value(key, Json()));
    recipes[fmt::format("{} {} {}", to_plain_text(unit["evaluation"]), to_plain_text(unit["model"]),
                        to_plain_text(unit["dataset"]))] = to_text(values);
  }
  // SEVERE ran batches of 16 on one GPU, and batches of 32 on four.
  EXPECT_EQ(cnn_settings["charades"]["micro_batch"], 16);
  EXPECT_EQ(cnn_settings["ava"]["micro_batch"], 8);
  EXPECT_EQ(cnn_settings["ucfrep"]["micro_batch"], 8);
  EXPECT_EQ(cnn_settings["activitynet"]["class_scores"], true);
  EXPECT_EQ(recipes["domain cnn ucf101"], "[32,10,1,0.0001,16,[6.0,10.0,14.0],1.0]");
  EXPECT_EQ(recipes["domain cnn ssv2"], "[32,2,1,0.0001,22,[12.0,17.0,20.0],1.0]");
  EXPECT_EQ(recipes["domain cnn ntu60"], "[64,10,1,0.0001,18,[9.0,14.0,16.0],1.0]");
  EXPECT_EQ(recipes["granularity cnn fx_s1"], "[32,10,1,0.0001,18,[7.0,12.0,16.0],1.0]");
  EXPECT_EQ(recipes["domain_linear cnn ucf101"], "[128,10,1,0.01,10,[4.0,8.0,10.0],1.0]");
  EXPECT_EQ(recipes["domain_linear cnn kinetics400"], "[64,1,1,0.01,40,[10.0,20.0,30.0],1.0]");
  EXPECT_EQ(recipes["multi_label cnn charades"], "[16,1,1,0.0375,57,[41.0,49.0],1.0]");
  EXPECT_EQ(recipes["domain vit ucf101"], "[128,1,2,0.0005,100,[],0.7]");
  EXPECT_EQ(recipes["domain vit kinetics400"], "[512,1,1,0.001,100,[],0.75]");
  EXPECT_EQ(recipes["domain vit ssv2"], "[512,1,1,0.0005,50,[],0.75]");
  EXPECT_EQ(recipes["domain_linear vit ssv2"], "[384,1,2,0.001,30,[],0.75]");
}

}  // namespace
}  // namespace reelmark::test
