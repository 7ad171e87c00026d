#include "app/stripes.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

double metric_value(const Json& row) {
  return row["metrics"][row["primary_metric"].get<std::string>()]["value"];
}

// A flip or a stretch would change the stripes' class.
constexpr const char* on_stripes = R"([evaluations.e]
task = "finetune"
learning_rate = 0.003
batch_size = 16
micro_batch = 8
clips_per_epoch = 2
augment = { crop = "centre", flip = false }
)";

TEST_F(OnStripes, FinetuningLearnsOnTwoRanksAndItsWeightsLoad) {
  write_job(std::string(on_stripes) + "recipe = 'severe'\nepochs = 20\n");
  const Json row = run("", 2)["results"][0];
  EXPECT_GT(metric_value(row), 0.6);  // Chance is an eighth, and single frames allow a half.
  EXPECT_EQ(row["settings"]["milestones"], (Json{7.5, 12.5, 17.5}));
  EXPECT_EQ(row["recipe"]["source"], "ours");
  EXPECT_EQ(to_text(row["chosen"]), R"({"epoch":20,"by":"last","batch_size":16,"precision":"fp32"})");

  const Json saved =
      Json::parse(reelmark("inspect --json runs/job/" + to_plain_text(row["weights_file"])).out);
  EXPECT_EQ(saved["default_view"], row["view"]);
  EXPECT_EQ(row["recipe"]["changed"].back(), "view");

  const Finished again = reelmark("run job.toml");
  EXPECT_EQ(occurrences(again.log, "epoch 1 of") + occurrences(again.log, "near chance"), 0);
  const int tested_epochs = row["best_on_test"]["epoch"] == 20 ? 1 : 2;  // The last and the best.
  EXPECT_TRUE(mentions(again.log, {fmt::format("testing: {} cached, 0 to compute", 16 * tested_epochs)}));
  EXPECT_EQ(results()["results"][0]["metrics"], row["metrics"]);

  write_job("[evaluations.e]\ntask = 'knn'\nneighbours = 3\n");
  const double untrained = metric_value(run()["results"][0]);
  EXPECT_GT(metric_value(run("--model tiny=runs/job/" + to_plain_text(row["weights_file"]))["results"][0]),
            untrained + 0.1);
}

TEST_F(OnStripes, AnImageResNetGetsTheConvolutionalRecipeAndItsWeightsLoad) {
  here.write("job.toml",
             fmt::format("models.m.weights = '{}'\n"
                         "datasets.clips = {{format = 'csv', annotations = 'clips.csv'}}\n{}epochs = 3",
                         fixture("resnets/caffe").string(), on_stripes));
  const Json row = run()["results"][0];
  EXPECT_EQ(row["recipe"]["name"], "severe");
  EXPECT_EQ(row["recipe"]["source"], "ours");
  EXPECT_LT(row["training"]["losses"][2].get<double>(), row["training"]["losses"][0].get<double>());
  const Json saved =
      Json::parse(reelmark("inspect --json runs/job/" + to_plain_text(row["weights_file"])).out);
  EXPECT_EQ(saved["config"]["downsample_in_bottleneck"], true);
  EXPECT_EQ(saved["default_view"], row["view"]);
}

TEST_F(OnStripes, ARecipeMayBeAFileOfTheUsers) {
  write_job("[evaluations.e]\ntask = 'finetune'\nrecipe = 'mine.toml'\nbatch_size = 4\n");
  const auto check_with = [&](const std::string& recipe) {
    here.write("mine.toml", recipe);
    return reelmark("check job.toml --json");
  };
  const Json settings = Json::parse(
      check_with("base = 'severe'\n[keys]\nepochs = 8\nbatch_size = 2").out)["plan"][0]["settings"];
  EXPECT_EQ(settings["recipe"], "mine");
  EXPECT_EQ(settings["milestones"], (Json{3, 5, 7}));  // Half of SEVERE's 6, 10 and 14.
  EXPECT_EQ(settings["batch_size"], 4);
  EXPECT_EQ(settings["augment"]["colour_jitter"], 0.4);

  for (const auto& [recipe, parts] : std::map<std::string, Names>{
           {"base = 'severe'\n[keys]\nepoch = 8", {"mine.toml:3", "did you mean 'epochs'"}},
           {"base = 'sever'", {"mine.toml:1", "did you mean 'severe'"}},
           {"base = 'severe_ava'", {"is a recipe for action_detection"}},
           {"[keys]\nepochs = 8", {"mine.toml", "task"}}}) {
    const Finished refused = check_with(recipe);
    EXPECT_EQ(refused.code, 2) << recipe;
    EXPECT_TRUE(mentions(refused.out, parts));
  }
}

// At a usual rate so small a network magnifies rounding within a step.
TEST_F(OnStripes, FinetuningSeesTheSameClipsOnAnyRankCount) {
  write_job(
      "[evaluations.e]\ntask = 'finetune'\nepochs = 2\nclips_per_epoch = 1\nbatch_size = 12\nrepeats = 2\n"
      "optimiser = 'sgd'\nlearning_rate = 1e-6\naugment.mixup = 0.8\nseed = [0, 1]\n");
  const Json alone = run("--threads 2")["results"];
  const Json together = run("--cache other", 2)["results"];
  const auto loss = [](const Json& row) { return row["training"]["losses"][1].get<double>(); };
  EXPECT_NEAR(loss(together[0]), loss(alone[0]), 1e-3);
  EXPECT_GT(std::abs(loss(alone[1]) - loss(alone[0])), 0.01);
}

TEST_F(OnStripes, AnEpochChosenOnTheTestSplitIsLabelled) {
  write_job(std::string(on_stripes) + "epochs = 3\nselect = 'test'\n");
  const Finished finished = reelmark("run job.toml", 2);
  const Json row = results()["results"][0];
  const Json& scores = row["training"]["validation"];
  ASSERT_EQ(scores.size(), 3);
  for (const Json& other : scores)
    EXPECT_GE(scores[row["chosen"]["epoch"].get<int>() - 1]["score"], other["score"]);
  EXPECT_EQ(row["chosen"]["by"], "test");
  EXPECT_TRUE(mentions(finished.out, {"chosen on test"}));
}

TEST_F(OnStripes, TheArrowOfTimeIsLearntWhereItShows) {
  std::string one_way = "path,label,split\n";
  write_synthetic_videos(here / "more", 30, 0);
  const std::string list = read_text(here / "more/clips.csv");
  for (const std::string_view line : lines_of(list)) {
    if (line.starts_with("east/") || line.starts_with("south/")) one_way += std::string(line) + '\n';
  }
  here.write("clips.csv", one_way);
  write_job(std::string(on_stripes) + "epochs = 12\n");
  const Json row =
      run("--set evaluations.e.task=arrow_of_time --set datasets.clips.videos=more")["results"][0];
  EXPECT_GT(metric_value(row), 0.8);
  EXPECT_EQ(outcomes(row)["correct"].size(), 20);
}

TEST_F(OnStripes, ABadVideoIsFoundBeforeTraining) {
  here.write("east/000.mp4", "not a video");
  write_job(
      "[evaluations.e]\ntask = 'augmented_linear'\nepochs = 1\nclips_per_epoch = 1\nlearning_rate = 0\n");
  const Finished strict = reelmark("run job.toml");
  EXPECT_EQ(strict.code, 1);
  EXPECT_TRUE(mentions(strict.log, {"east/000.mp4"}));
  EXPECT_EQ(occurrences(strict.log, "epoch 1 of"), 0);

  const Finished lenient = reelmark("run job.toml --set max_failed=0.1");
  EXPECT_TRUE(mentions(lenient.log, {"only 31 clips, which make one batch", "near chance, 12.5 %"}));
  EXPECT_EQ(results()["results"][0]["status"], "partial");
  EXPECT_EQ(results()["results"][0]["counts"]["train_failed"], 1);
}

TEST_F(OnStripes, FinetuningNamesMistakes) {
  write_job("[evaluations.e]\ntask = 'finetune'\nmodels = ['tiny']\n");
  const std::vector<std::pair<std::string, Names>> cases = {
      {"evaluations.e.recipe=sever", {"did you mean 'severe'"}},
      {"evaluations.e.augment.flips=true", {"did you mean 'flip'"}},
      {"evaluations.e.select=val", {"no 'val' split"}},
      {"evaluations.e.epochs=0", {"evaluations.e.epochs"}},
      {"evaluations.e.task=augmented_linear --set evaluations.e.trained=all", {"finetune"}}};
  for (const auto& [keys, parts] : cases) {
    const Finished finished = reelmark("run job.toml --set " + keys);
    EXPECT_EQ(finished.code, 2) << keys;
    EXPECT_TRUE(mentions(finished.log, parts));
  }
}

TEST_F(Program, RetrievalKnnAndProbabilitiesAreScikitLearnsOnAnyRankCount) {
  const Json expected = read_json_object(fixture("finetune/rankings.json"));
  {
    Names ids;
    Names splits;
    for (int video = 0; video < 150; ++video) {
      ids.push_back(std::to_string(video));
      splits.emplace_back(video < 70 ? "train" : "test");
    }
    HighFive::File file((here / "features.h5").string(), HighFive::File::Create);
    file.createDataSet("features", expected["features"].get<std::vector<std::vector<float>>>());
    file.createDataSet("labels", expected["labels"].get<std::vector<int>>());
    file.createDataSet("ids", ids);
    file.createDataSet("split", splits);
  }
  here.write("job.toml",
             "[datasets.d]\nformat = 'features'\nannotations = 'features.h5'\n"
             "[evaluations.r]\ntask = 'retrieval'\nrecall_at = [1, 3]\n"
             "[evaluations.k]\ntask = 'knn'\nneighbours = 20\n"
             "[evaluations.l]\ntask = 'linear'\nstandardise = true\nweight_decay = 0.1\n");
  const Json probabilities = read_json_object(fixture("probes/probabilities.json"));
  for (const int ranks : {1, 2}) {
    const Json rows = run("", ranks)["results"];
    const Json& metrics = rows[0]["metrics"];
    EXPECT_EQ(rows[0]["primary_metric"], "recall_at_1");
    for (const char* name : {"recall_at_1", "recall_at_3"}) EXPECT_EQ(metrics[name]["value"], expected[name]);
    EXPECT_NEAR(metrics["map"]["value"].get<double>(), expected["retrieval_map"].get<double>(), 1e-6);
    EXPECT_EQ(outcomes(rows[1])["predictions"], expected["knn"]);
    for (const Json& row : {rows[1], rows[2]}) {
      const Json found = outcomes(row);
      ASSERT_EQ(found["top_classes"].size(), 80);
      for (std::size_t video = 0; video < 80; ++video) {
        const std::vector<std::size_t> classes = found["top_classes"][video];
        const std::vector<double> top = found["top_probabilities"][video];
        ASSERT_EQ(classes.size(), 5);
        EXPECT_EQ(classes[0], found["predictions"][video]);
        EXPECT_TRUE(std::ranges::is_sorted(top, std::greater{}));
        const std::vector<double> wanted = probabilities[to_plain_text(row["task"])][video];
        for (std::size_t i = 0; i < 5; ++i) EXPECT_NEAR(top[i], wanted[classes[i]], 1e-4) << row["task"];
      }
    }
  }
}

}  // namespace
}  // namespace reelmark::test
