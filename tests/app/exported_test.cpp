#include "helpers/exported.hpp"

#include "app/on_stand_ins.hpp"
#include "app/stripes.hpp"

namespace reelmark::test {
namespace {

class ExportedJobs : public OnStripes {
 protected:
  void write_exported_job(const std::string& graph, const std::string& evaluation) const {
    here.write("job.toml", fmt::format("datasets.clips = {{format = 'csv', annotations = 'clips.csv'}}\n"
                                       "[models.m]\nweights = '{}'\n[evaluations.e]\n{}\n",
                                       exported_file(here, graph).filename().string(), evaluation));
  }

  std::string refusal_with(const std::string& flags) const {
    const Finished finished = reelmark("run job.toml " + flags);
    EXPECT_EQ(finished.code, 2) << finished.log;
    return finished.log;
  }
};

TEST_F(ExportedJobs, AFileIsEnoughAndItsViewFollowsTheGraph) {
  write_exported_job("tokens_batch_1", "task = 'knn'");
  const Json row = run()["results"][0];
  EXPECT_EQ(row["view"]["frames"], 4);
  EXPECT_EQ(row["view"]["crop"], Json::array({32, 32}));
  EXPECT_TRUE(mentions(to_text(row["assumed"]), {"axes are bcthw", "ImageNet's mean"}));
  const Json report = Json::parse(reelmark("check job.toml --json --set models.m.preset=severe").out);
  EXPECT_EQ(report["ok"], true);
  EXPECT_EQ(report["features"][0]["view"]["frames"], 4);
  EXPECT_EQ(report["features"][0]["view"]["fps"], 16);
  EXPECT_GT(report["total"]["flops"], 0);
  EXPECT_TRUE(mentions(refusal_with("--set models.m.frames=8"), {"was exported with 4 frames"}));
  EXPECT_EQ(Json::parse(reelmark("inspect --json tokens_batch_1.pt2").out)["architecture"], "exported");
}

TEST_F(ExportedJobs, FinetuningLearnsOnTwoRanksAndItsWeightsLoadAgain) {
  write_exported_job("varied_2_13",
                     "task = 'finetune'\nrecipe = 'severe'\nepochs = 6\nlearning_rate = 0.02\n"
                     "batch_size = 16\nmicro_batch = 8\naugment = {crop = 'centre', flip = false}");
  const Json row = run("", 2)["results"][0];
  const Json& losses = row["training"]["losses"];
  EXPECT_LT(losses.back().get<double>(), 0.9 * losses.front().get<double>());
  // The network runs its gate under torch.no_grad, and has nothing else to warn of.
  const std::string caveat = row["recipe"]["caveat"];
  EXPECT_TRUE(caveat.starts_with("no gradient reaches") && mentions(caveat, {"such as 'gate."})) << caveat;
  EXPECT_TRUE(mentions(refusal_with("--set evaluations.e.drop_path=0.1"), {"drop_path", "has no effect"}));

  fs::copy(here / "runs/job" / to_plain_text(row["weights_file"]), here / "tuned.safetensors");
  write_exported_job("tokens", "task = 'classify'");
  fs::remove(here / "varied_2_13.pt2");
  const Json again = run("--set models.m.weights=tuned.safetensors")["results"][0];
  EXPECT_EQ(again["metrics"]["accuracy"]["value"], row["metrics"]["accuracy"]["value"]);
}

TEST_F(ExportedJobs, OneGraphServesASweepOfStateDicts) {
  write_exported_job("tokens",
                     "task = 'finetune'\nepochs = 1\nclips_per_epoch = 1\nlearning_rate = [0.001, 0.01]");
  fs::create_directory(here / "run");
  int epoch = 0;
  for (const Json& row : Json(run()["results"])) {
    EXPECT_TRUE(mentions(to_text(row["recipe"]), {"after eval()"}));
    fs::copy(here / "runs/job" / to_plain_text(row["weights_file"]),
             here / fmt::format("run/epoch_{}.pth", ++epoch));
  }
  write_exported_job("tokens", "task = 'knn'");
  const std::string sweep = "--set 'models.m.weights=run/epoch_*.pth' --set models.m.graph=";
  const Json first = run(sweep + "tokens.pt2");
  EXPECT_EQ(first["results"].size(), 2);
  EXPECT_EQ(first["results"][1]["step"], 2);
  EXPECT_EQ(work_of(run(sweep + "tokens.pt2"))[1], 0);
  // Another graph is another model, even under the same name.
  fs::rename(exported_file(here, "tokens_batch_2"), here / "tokens.pt2");
  EXPECT_EQ(work_of(run(sweep + "tokens.pt2"))[1], work_of(first)[1]);
}

TEST_F(OnStandIns, TheSevereJobsRunOnExportedNetworks) {
  here.write("models.toml",
             fmt::format("models.maps.weights = '{}'\nmodels.listed.weights = '{}'\n",
                         exported_file(here, "tokens").string(), exported_file(here, "listed").string()));
  const Finished table =
      shipped("run", "severe.toml", {"domain", "samples", "granularity", "multi_label", "counting"});
  EXPECT_EQ(finished_rows(table), 2 * 9);
  EXPECT_TRUE(mentions(table.out, {"SEVERE, finetuned", "this run"}));
  const Finished tasks = shipped("run", "severe-tasks.toml",
                                 {"multi_label", "arrow_of_time", "counting", "detection", "localisation"});
  EXPECT_EQ(finished_rows(tasks), 10 + 8);
  EXPECT_TRUE(mentions(tasks.log, {"needs features in rows and columns; export the model listed"}));
}

}  // namespace
}  // namespace reelmark::test
