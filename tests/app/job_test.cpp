#include "app/stripes.hpp"
#include "core/csv.hpp"

namespace reelmark::test {
namespace {

class Jobs : public OnStripes {
 protected:
  // One value of each row, by JSON pointer.
  static std::string column(const Json& results, const std::string& pointer) {
    Names values;
    for (const Json& row : results["results"])
      values.push_back(to_plain_text(row.value(Json::json_pointer(pointer), Json())));
    return fmt::to_string(fmt::join(values, " "));
  }
};

TEST_F(Jobs, IncludesMergeFirstAndFlagsWin) {
  fs::rename(here / "job.toml", here / "site.toml");
  here.write("jobs/job.toml", R"(include = ["../site.toml"]
seed = 4
[datasets.absent]
format = "csv"
annotations = "${UNSET_ROOT}/clips.csv"
[evaluations.episodes]
shots = [2, 3]
seed = [1, 2]
)");
  ASSERT_EQ(reelmark("run jobs/job.toml --skip absent --set evaluations.episodes.ways=3").code, 0);
  EXPECT_EQ(column(results(), "/settings/shots"), "null 2 2 3 3");
  EXPECT_EQ(column(results(), "/settings/seed"), "4 1 2 1 2");
  EXPECT_EQ(column(results(), "/settings/ways"), "null 3 3 3 3");
  EXPECT_NE(results()["results"][1]["metrics"], results()["results"][2]["metrics"]);
}

TEST_F(Jobs, AGlobIsASweepOfCheckpoints) {
  std::string weights = read_bytes(fixture("models/r2plus1d/model.safetensors"));
  here.write("run7/epoch_10.safetensors", weights);
  weights[weights.size() - 4] ^= 1;
  here.write("run7/epoch_9.safetensors", weights);
  write_job(
      "[views.v]\nframes = 2\nclips = 1\nresize = 16\ncrop = 16\n[evaluations.e]\ntask = 'few_shot'\nview = "
      "{clips = 'v'}\n");
  const std::string glob = "--model 'moco=run7/epoch_*.safetensors' ";
  const Json both = run(glob + "--skip tiny");
  EXPECT_EQ(column(both, "/model"), "moco/epoch_9 moco/epoch_10");
  EXPECT_EQ(column(both, "/step"), "9 10");
  EXPECT_EQ(work_of(both), (std::vector{16, 32, 0}));
  EXPECT_EQ(column(run(glob + "--only moco/epoch_10"), "/model"), "moco/epoch_10");
  EXPECT_EQ(reelmark("run job.toml --only moco/epoch_11 " + glob).code, 2);
}

TEST_F(Jobs, ASweepMayBeOfTorchSaveFiles) {
  here.write("run8/epoch_1.pyth", read_bytes(fixture("checkpoints/dinov2.pyth")));
  here.write("run8/epoch_2.pth", read_bytes(fixture("checkpoints/dinov2_swiglu.pth")));
  write_job(R"([models.dino]
weights = "run8/epoch_*"
config.num_attention_heads = 2
frames = 2
resize = 16
crop = 16
[evaluations.e]
task = "few_shot"
)");
  EXPECT_EQ(column(run("--skip tiny"), "/model"), "dino/epoch_1 dino/epoch_2");
  EXPECT_EQ(reelmark("inspect run8/epoch_1.pyth --set config.num_attention_heads=2").code, 0);
  here.write("run8/epoch_2.pt", "");
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"would both be named dino/epoch_2"}));
}

TEST_F(Jobs, AModelsKeysBeatTheViewWhichBeatsTheDefault) {
  write_job(R"([models.plain]
architecture = "r2plus1d_18"
weights = "random"
config.width = 4
[views.paced]
clips = 1
resize = 16
crop = 16
[views.spread]
frames = 3
resize = 16
crop = 16
[evaluations.e]
task = "few_shot"
view = ["paced", "spread"]
)");
  const Json rows = run();
  EXPECT_EQ(column(rows, "/model"), "tiny plain tiny plain");
  EXPECT_EQ(column(rows, "/view/frames"), "4 32 4 3");
  EXPECT_EQ(column(rows, "/view/clips"), "2 1 2 10");
  EXPECT_EQ(column(rows, "/view/fps"), "null 16.0 null null");
  EXPECT_EQ(column(rows, "/view/spread"), "null null null endpoints");
}

TEST_F(Jobs, ResultsComeAsJsonCsvOutcomesAndATable) {
  write_job("[evaluations.'=SUM(A1)']\ntask = 'few_shot'\n[evaluations.probe]\ntask = 'linear'\n");
  const std::string table = reelmark("run job.toml").out;
  const Json rows = results()["results"];
  EXPECT_EQ(results()["format"], 1);
  EXPECT_EQ(
      to_text(rows[0]["settings"]),
      R"({"split":"test","ways":5,"shots":1,"queries":1,"episodes":10000,"matcher":"prototype","seed":0})");

  const std::vector<double> correct = outcomes(rows[0])["correct"];
  ASSERT_EQ(correct.size(), 10'000);
  const double accuracy = std::reduce(correct.begin(), correct.end()) / 50'000;
  EXPECT_DOUBLE_EQ(rows[0]["metrics"]["accuracy"]["value"].get<double>(), accuracy);
  EXPECT_TRUE(mentions(table, {fmt::format("{:.2f} ± ", 100 * accuracy), "2x1x4f@32", "mean_per_class"}));

  const Json videos = outcomes(rows[1]);
  double hits = 0;
  for (std::size_t i = 0; i < 16; ++i) hits += videos["predictions"][i] == videos["labels"][i] ? 1 : 0;
  EXPECT_EQ(videos["ids"][0], "east/002.mp4");
  EXPECT_DOUBLE_EQ(rows[1]["metrics"]["accuracy"]["value"].get<double>(), hits / 16);

  const CsvTable csv = read_csv(here / "runs/job/results.csv", "evaluation");
  ASSERT_EQ(csv.rows.size(), 2);
  EXPECT_EQ(csv.rows[0].cells[0], "'=SUM(A1)");
  EXPECT_DOUBLE_EQ(std::stod(csv.rows[0].cells.at(csv.column("value").value_or(0))), accuracy);
}

}  // namespace
}  // namespace reelmark::test
