// The attentive probe, against V-JEPA 2's own code: see tools/fixtures/vjepa_probes.py.
#include <highfive/highfive.hpp>

#include "app/classified.hpp"
#include "app/on_backbones.hpp"
#include "app/on_stand_ins.hpp"
#include "app/on_vjepa_clips.hpp"
#include "app/stripes.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

class AttentiveAsMeta : public OnVjepaClips {
 protected:
  void write_probe_job(const std::string& keys, const std::string& view) const {
    write_vjepa_job(view + R"(
[evaluations.probe]
task = "attentive"
heads = 4
learning_rates = [0.005, 0.001]
weight_decays = [0.01, 0.8]
epochs = 4
batch_size = 3
)" + keys);
  }

  // Scores a probe file with `classify`, whose outcomes have the probabilities.
  void expect_probabilities(const std::string& model_keys, const Json& wanted, double bound) const {
    write_vjepa_job(model_keys + "\n[evaluations.saved]\ntask = 'classify'");
    const Json found = outcomes(run()["results"][0]);
    ASSERT_EQ(found["ids"].size(), wanted.size());
    for (std::size_t video = 0; video < wanted.size(); ++video) {
      const std::map<std::string, double> top = top_probabilities(found, video);
      ASSERT_EQ(top.size(), 3);
      for (const auto& [name, probability] : top)
        EXPECT_NEAR(probability, wanted[video][std::stoi(name)].get<double>(), bound) << video;
    }
  }

  void expect_authors_training(const std::string& name, int ranks, double bound) const {
    const Json& wanted = expected[name];
    const Json row = run("", ranks)["results"][0];
    ASSERT_EQ(row["training"]["steps"], 12);
    for (std::size_t epoch = 0; epoch < 4; ++epoch)
      EXPECT_NEAR(row["training"]["losses"][epoch].get<double>(), wanted["losses"][epoch].get<double>(),
                  1e-5);
    EXPECT_NEAR(row["metrics"]["best_on_test_accuracy"]["value"].get<double>(),
                wanted["best_accuracy"].get<double>(), 1e-6);
    const Json& best = row["best_on_test"];
    const std::string rates =
        fmt::format("{} {}", best["learning_rate"].get<double>(), best["weight_decay"].get<double>());
    expect_probabilities(fmt::format("probe = 'runs/job/{}'", to_plain_text(row["weights_file"])),
                         wanted["probabilities"].at(rates), bound);
  }

  static constexpr const char* small_segments = "frames = 4\nstride = 2\n";
};

TEST_F(AttentiveAsMeta, TheRecipeTrainsAndScoresStepForStep) {
  for (const int ranks : {1, 2}) {
    fs::remove_all(here / "cache");
    write_probe_job(
        "recipe = 'vjepa2'\nlayers = [1, 2]\naugment = { crop = 'centre', rand_augment = 0, erase = 0 }",
        small_segments);
    expect_authors_training("vjepa2", ranks, 2e-5);
  }
}

// Four ranks are more than a batch has videos. `classify` sees tokens that were not rounded to 16 bits.
TEST_F(AttentiveAsMeta, SoDoesOneBlockOnCachedTokens) {
  for (const int ranks : {1, 4}) {
    fs::remove_all(here / "cache");
    write_probe_job("warmup = 0.25\nselect = 'test_folds'", std::string(small_segments) + one_crop);
    expect_authors_training("cached", ranks, 5e-4);
  }
}

TEST_F(AttentiveAsMeta, ClassifyScoresAProbeInMetasForm) {
  expect_probabilities(
      fmt::format("{}probe = '{}'\nprobe_heads = 4", small_segments, fixture("attentive/probe.pt").string()),
      expected["released"], 1e-5);
  EXPECT_EQ(results()["results"][0]["view"]["crops"], 3);
}

// The file is kept as it was first written, and the run that wrote it made these predictions.
TEST_F(AttentiveAsMeta, AProbeOfTheFirstFormatStillOpens) {
  write_vjepa_job(fmt::format("probe = '{}'\n[evaluations.saved]\ntask = 'classify'",
                              fixture("formats/probe-1/probe.safetensors").string()));
  const Json row = run()["results"][0];
  EXPECT_EQ(row["view"]["frames"], 2);
  EXPECT_EQ(outcomes(row)["predictions"], Json({2, 0, 1, 0, 0, 1}));
}

TEST_F(AttentiveAsMeta, AProbeOnAnEarlierLayerIsScoredThere) {
  write_probe_job("", std::string(small_segments) + "layer = 1\n");
  const Json trained = run()["results"][0];
  const Json predictions = outcomes(trained)["predictions"];
  for (const char* layer : {"layer = 1", ""}) {
    write_vjepa_job(fmt::format("{}\nprobe = 'runs/job/{}'\n[evaluations.saved]\ntask = 'classify'", layer,
                                to_plain_text(trained["weights_file"])));
    EXPECT_EQ(outcomes(run()["results"].at(0))["predictions"], predictions);
  }
}

TEST_F(AttentiveAsMeta, AProbeThatCannotBeMeantIsRefused) {
  write_probe_job("", small_segments);
  const std::string own = "probe = 'runs/job/" + to_plain_text(run()["results"][0]["weights_file"]) + "'\n";
  const std::string metas = fmt::format("probe = '{}'\n", fixture("attentive/probe.pt").string());
  const std::vector<std::pair<std::string, std::string>> cases = {
      {metas, "16 heads do not divide a width of 40; set the model's probe_heads"},
      {metas + "probe_index = 1", "probe_index"},
      {"probe_heads = 4", "has no effect without a probe"},
      {fmt::format("probe = '{}'", fixture("golden/vjepa2_meta.pt").string()), "has no attentive probe"},
      {own + "prefix = 'encoder.module.backbone'", "was trained on another network"}};
  for (const auto& [keys, cause] : cases) {
    write_vjepa_job(keys + "\n[evaluations.saved]\ntask = 'classify'");
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2) << keys;
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

class AttentiveProbe : public OnStripes {
 protected:
  AttentiveProbe() { write_job("[evaluations.probe]\ntask = 'attentive'\n"); }

  static double accuracy(const Json& row) { return row["metrics"]["accuracy"]["value"]; }

  std::vector<fs::path> token_shards() const {
    for (const fs::path& recipe : files_under(here / "cache/features", "recipe.json")) {
      if (read_json_object(recipe).contains("tokens_of_layer")) return files_in(recipe.parent_path(), ".h5");
    }
    return {};
  }
};

TEST_F(AttentiveProbe, LearnsWithNoSettingsFromOnePassOfTheBackbone) {
  write_job("[evaluations.probe]\ntask = 'attentive'\n[evaluations.linear]\ntask = 'linear'\n");
  const Json first = run();
  const Json& row = first["results"][0];
  EXPECT_GT(accuracy(row), 0.5);  // Chance is 0.125.
  EXPECT_EQ(work_of(first), (std::vector{48, 96, 0}));
  EXPECT_EQ(row["counts"]["train"], 32);
  EXPECT_FALSE(row.contains("best_on_test"));
  // The grid, and then its winner on all the training videos.
  EXPECT_EQ(files_under(here / "cache/trained", "weights.safetensors").size(), 2);

  fs::remove_all(here / "cache/trained");
  const Json second = run("", 3);
  EXPECT_EQ(work_of(second), (std::vector{0, 0, 96}));
  EXPECT_EQ(second["results"][0]["chosen"], row["chosen"]);
  EXPECT_NEAR(second["results"][0]["training"]["losses"][1].get<double>(),
              row["training"]["losses"][1].get<double>(), 1e-4);
}

TEST_F(AttentiveProbe, TestLabelsPlayNoPart) {
  const Json honest = run()["results"][0];
  const std::string text = read_text(here / "clips.csv");
  std::string relabelled;
  std::string last_label;
  for (const std::string_view line : lines_of(text)) {
    const std::size_t first = line.find(',');
    const std::string label(line.substr(first, line.rfind(',') - first));
    if (!line.ends_with("test")) relabelled += std::string(line) + '\n';
    if (line.ends_with("train") && last_label.empty()) last_label = label;
    if (line.ends_with("test")) relabelled += fmt::format("{}{},test\n", line.substr(0, first), last_label);
  }
  here.write("clips.csv", relabelled);
  fs::remove_all(here / "cache/trained");
  const Json other = run()["results"][0];
  EXPECT_LT(accuracy(other), 0.4);
  EXPECT_EQ(other["chosen"], honest["chosen"]);
  EXPECT_EQ(other["weights_file"], honest["weights_file"]);
}

TEST_F(AttentiveProbe, AValidationSplitChoosesAndNothingIsTrainedAgain) {
  std::string list;
  const std::string text = read_text(here / "clips.csv");
  for (const std::string_view line : lines_of(text)) {
    const bool validates = line.find("000.mp4") != std::string_view::npos;
    list += validates ? fmt::format("{},val\n", line.substr(0, line.rfind(','))) : fmt::format("{}\n", line);
  }
  here.write("clips.csv", list);
  const Json row = run("--set 'evaluations.probe.learning_rates=[1e-9, 0.003]'")["results"][0];
  EXPECT_EQ(row["counts"]["val"], 8);
  EXPECT_EQ(row["chosen"]["learning_rate"], 0.003);
  EXPECT_GT(accuracy(row), 0.5);
  EXPECT_EQ(files_under(here / "cache/trained", "weights.safetensors").size(), 1);
}

TEST_F(AttentiveProbe, CheckStatesTheDiskThatTheTokensTake) {
  const Json tokens = Json::parse(reelmark("check job.toml --json").out)["features"].at(0);
  EXPECT_EQ(tokens["tokens"], true);
  // Two clips of 1 x 2 x 2 tokens, of 64 channels in 16 bits.
  EXPECT_EQ(tokens["bytes"], 48 * 2 * 4 * 64 * 2);
  EXPECT_TRUE(mentions(reelmark("check job.toml").out, {"2x1x4f@32, tokens", "49.2 kB"}));
  // The second block's map is 4 x 16 x 16, with 8 channels.
  EXPECT_EQ(
      Json::parse(reelmark("check job.toml --json --set models.tiny.layer=2").out)["features"].at(0)["bytes"],
      48 * 2 * 4 * 16 * 16 * 8 * 2);
  run();
  std::size_t stored = 0;
  for (const fs::path& shard : token_shards())
    stored += HighFive::File(shard.string()).getDataSet("arrays/tokens/values").getStorageSize();
  EXPECT_EQ(tokens["bytes"], stored);
}

TEST_F(AttentiveProbe, DamagedTokensAreFoundAndComputedAgain) {
  const Json intact = run()["results"];
  const fs::path shard = token_shards().at(0);
  std::string bytes = read_bytes(shard);
  bytes.at(HighFive::File(shard.string()).getDataSet("arrays/tokens/values").getOffset() + 5) ^= 1;
  here.write(shard, bytes);
  EXPECT_TRUE(mentions(reelmark("cache verify").out, {shard.filename().string(), "checksum"}));
  for (const char* kind : {"cache/trained", "cache/scores"}) fs::remove_all(here / kind);
  expect_same_scores(run()["results"], intact);
  EXPECT_FALSE(fs::exists(shard));
}

TEST_F(AttentiveProbe, ATrainingResumesWithinAnEpochOnOtherRanks) {
  write_job(
      "[evaluations.probe]\ntask = 'attentive'\nlearning_rates = [0.001]\nweight_decays = [0.1]\nepochs = "
      "4\nbatch_size = 6\n");
  here.write("job.toml", "shard_seconds = 0\n" + read_text(here / "job.toml"));
  const Json whole = run()["results"];
  fs::remove_all(here / "cache/trained");
  fs::remove_all(here / "cache/rows");
  const Fault kill{.action = "kill", .on = "/state.safetensors", .at = 9};
  EXPECT_NE(shell(here, kill.variables() + command("run job.toml")).code, 0);
  const Finished resumed = reelmark("run job.toml", 2);
  EXPECT_TRUE(mentions(resumed.log, {"resuming after step 8"}));
  expect_same_scores(results()["results"], whole);
}

TEST_F(AttentiveProbe, TheShortcutAuditAltersOnlyTheTestVideos) {
  const Json plain = run()["results"][0];
  const Json audited = run("--set evaluations.probe.shortcuts=true")["results"][0];
  EXPECT_EQ(audited["weights_file"], plain["weights_file"]);
  EXPECT_GT(audited["shortcuts"]["reversed"]["drop"].get<double>(), 0.3);
}

TEST_F(AttentiveProbe, KeysThatCannotWorkAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"layers = [9]", "the probe needs the blocks [9], but tiny has 8 blocks"},
      {"layers = [2, 8]", "cannot be joined"},
      {"[models.dot]\narchitecture = 'resnet18'\nweights = 'random'\nconfig.width = 8\nframes = 1\ncrop = 32",
       "nothing to attend to"},
      {"heads = 5", "5 heads do not divide"},
      {"augment.flip = true", "has no effect on cached tokens"},
      {"learning_rates = [0.1, 0.1]", "listed twice"},
      {"recipe = 'vjepa3'", "vjepa2"}};
  for (const auto& [keys, cause] : cases) {
    write_job("[evaluations.probe]\ntask = 'attentive'\n" + keys);
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2) << keys;
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

TEST_F(OnBackbones, EveryNetworkGetsEveryEvaluationFromOneDecode) {
  const Json all = run("", 2);
  EXPECT_EQ(work_of(all), (std::vector{48, 48 * 5 * 2, 0}));
  std::map<std::string, Names> tasks;
  for (const Json& row : all["results"]) {
    EXPECT_EQ(row["status"], "ok");
    tasks[row["model"]].push_back(row["task"]);
  }
  for (const char* model : {"vjepa2", "dinov2", "vit", "resnet50", "mine"})
    EXPECT_EQ(tasks[model], (Names{"linear", "attentive", "few_shot", "few_shot"})) << model;
}

class VjepaJobs : public OnStandIns {
 protected:
  Finished vjepa_job(const std::string& action, const std::string& name,
                     const std::string& flags = "") const {
    here.write(
        "job.toml",
        fmt::format(
            "include = ['{}']\n[models.vjepa]\nweights = 'random'\narchitecture = 'vjepa2'\nconfig = {{ "
            "hidden_size = 16, num_attention_heads = 1, num_hidden_layers = 24, crop_size = 16 }}",
            (source_folder() / ("jobs/vjepa2-" + name + ".toml")).string()));
    return shell(here, "REELMARK_DATA=data " + command(action + " job.toml " + flags));
  }

  // As the authors' code reads them: a path, a space and a class number.
  void write_lists(const std::string& dataset) const {
    for (const auto& [name, first, last] : {std::tuple{"train", 0, 8}, {"val", 8, 14}}) {
      std::string list;
      for (int i = first; i < last; ++i)
        list += fmt::format("{}/{}.mkv {}\n", fixture("attentive").string(), i, i % 3);
      here.write(fmt::format("data/{}/{}_paths.csv", dataset, name), list);
    }
  }
};

TEST_F(VjepaJobs, OnlyTheGiantAt384PixelsSeesMoreFrames) {
  const auto recipe_with = [&](const std::string& flags) {
    return Json::parse(vjepa_job("check", "ssv2", "--json " + flags).out)["plan"].at(0)["settings"]["recipe"];
  };
  const std::string giant = "--set models.vjepa.config.num_hidden_layers=40 ";
  EXPECT_EQ(recipe_with(giant + "--set models.vjepa.crop=384"), "vjepa2_ssv2_384");
  EXPECT_EQ(recipe_with(giant), "vjepa2_ssv2");
  EXPECT_EQ(recipe_with("--set models.vjepa.crop=384"), "vjepa2_ssv2");
}

// The figures are those of the authors' configs.
TEST_F(VjepaJobs, EachHasTheAuthorsSettingsAndThePublishedRows) {
  struct Protocol {
    std::string job;
    std::vector<int> view;  // Clips, crops, frames and stride.
    int epochs;
    int batch_size;
    std::size_t probes;
    Json layers = Json::array();
  };
  const Json four = {18, 20, 22, 24};
  for (const char* dataset : {"jester", "coin"}) write_lists(dataset);
  for (const Protocol& wanted : std::vector<Protocol>{{"ssv2", {2, 3, 16, 4}, 20, 256, 20},
                                                      {"k400", {8, 3, 16, 4}, 20, 256, 20},
                                                      {"coin", {8, 3, 16, 4}, 20, 128, 20},
                                                      {"diving48", {4, 3, 32, 2}, 100, 128, 3, four},
                                                      {"jester", {4, 3, 32, 2}, 100, 128, 3, four}}) {
    SCOPED_TRACE(wanted.job);
    const Json settings = Json::parse(vjepa_job("check", wanted.job, "--json").out)["plan"].at(0)["settings"];
    EXPECT_EQ(settings["epochs"], wanted.epochs);
    EXPECT_EQ(settings["batch_size"], wanted.batch_size);
    EXPECT_EQ(settings["learning_rates"].size() * settings["weight_decays"].size(), wanted.probes);
    EXPECT_EQ(settings["layers"], wanted.layers);

    const Finished finished =
        vjepa_job("run", wanted.job, fmt::format("--set evaluations.attentive_{}.epochs=1", wanted.job));
    ASSERT_EQ(finished_rows(finished), 1);
    const Json row = results()["results"][0];
    const Json& view = row["view"];
    EXPECT_EQ((std::vector<int>{view["clips"], view["crops"], view["frames"], view["stride"]}), wanted.view);
    EXPECT_EQ(view["resize"], 16);
    EXPECT_EQ(row["recipe"]["source"], "V-JEPA 2");
    EXPECT_EQ(row["recipe"]["changed"], Json::array({"epochs"}));
    EXPECT_TRUE(mentions(finished.out, {"this run, best probe on test", "V-JEPA 2 ViT-g at 384", "77.3"}));
  }
}

}  // namespace
}  // namespace reelmark::test
