// A model's `layer` and `pooling`, and what `extract` writes of them.
#include "app/on_vjepa_clips.hpp"
#include "app/stripes.hpp"
#include "helpers/faults.hpp"
#include "helpers/hdf5.hpp"
#include "store/npy.hpp"

namespace reelmark::test {
namespace {

using TokenRows = std::vector<std::vector<float>>;

class Layers : public OnVjepaClips {
 protected:
  Finished extract(const std::string& keys, const std::string& flags = "", int ranks = 1) const {
    write_vjepa_job(fmt::format("frames = 4\nstride = 2\n{}{}", one_crop, keys));
    Finished finished = reelmark("extract job.toml " + flags, ranks);
    EXPECT_EQ(finished.code, 0) << finished.log;
    return finished;
  }

  fs::path exported(const std::string& name) const { return here / "runs/job/features" / name; }
  // Of the first clip of the first video, by Meta's code.
  TokenRows tokens_at(int layer) const { return expected["first_video"][layer - 1]; }
};

TEST_F(Layers, EachLayerAndPoolingIsAsMetasTokensGiveIt) {
  const Finished finished = extract("layer = [1, -1]\npooling = ['mean', 'max']");
  EXPECT_TRUE(mentions(finished.log, {"56 to compute from 14 videos"}));
  for (const int layer : {1, -1}) {
    const TokenRows tokens = tokens_at(layer == 1 ? 1 : 2);
    for (const std::string pooling : {"mean", "max"}) {
      const std::vector<float> feature = read_hdf5<Floats3>(
          exported(fmt::format("vjepa@layer={}@pooling={}/clips.h5", layer, pooling)), "features")[0][0];
      ASSERT_EQ(feature.size(), 40);
      for (std::size_t channel = 0; channel < feature.size(); ++channel) {
        double mean = 0;
        double max = -1e9;
        for (const std::vector<float>& token : tokens) {
          mean += token[channel] / static_cast<double>(tokens.size());
          max = std::max<double>(max, token[channel]);
        }
        EXPECT_NEAR(feature[channel], pooling == "mean" ? mean : max, 1e-4) << layer << pooling;
      }
    }
  }
}

TEST_F(Layers, ASweepCostsOnePassAndTheLastLayerIsThePlainModel) {
  const auto flops = [&](const std::string& keys) {
    write_vjepa_job(keys);
    return Json::parse(reelmark("check job.toml --json").out)["total"]["flops"].get<double>();
  };
  EXPECT_GT(flops(""), 0);
  EXPECT_EQ(flops("layer = [1, 2]\npooling = ['auto', 'max']"), flops(""));
  extract("");
  EXPECT_TRUE(mentions(extract("layer = [1, 2]").log, {"14 cached, 14 to compute"}));
}

TEST_F(Layers, TokensAreExportedIn16Bits) {
  extract("layer = 1", "--tokens", 2);
  const HighFive::DataSet stored = HighFive::File(exported("vjepa/clips.h5").string()).getDataSet("tokens");
  EXPECT_EQ(stored.getDimensions(), (std::vector<std::size_t>{14, 2, 2, 4, 4, 40}));
  EXPECT_EQ(stored.getDataType().getSize(), 2);
  std::vector<float> values(stored.getElementCount());
  stored.read_raw(values.data());
  std::size_t i = 0;
  for (const std::vector<float>& token : tokens_at(1)) {
    for (const float value : token) EXPECT_NEAR(values[i++], value, 1e-4 + std::abs(value) / 1024);
  }

  extract("layer = 1", "--tokens --npy");
  const std::string file = read_bytes(exported("vjepa/clips/tokens/0.npy"));
  EXPECT_TRUE(mentions(file.substr(0, 128), {"'<f2'", "(2, 2, 4, 4, 40,)"}));
  std::string first(2 * values.size() / 14, ' ');
  stored.select({0, 0, 0, 0, 0, 0}, {1, 2, 2, 4, 4, 40}).read_raw(first.data(), stored.getDataType());
  EXPECT_EQ(file.substr(128), first);
}

TEST_F(Layers, EachVideoGetsANpyFileOfItsViewsOrItsWindows) {
  extract("");
  const auto features = read_hdf5<Floats3>(exported("vjepa/clips.h5"), "features");
  EXPECT_EQ(extract("", "--npy").out, "runs/job/features/vjepa/clips\n");
  EXPECT_EQ(files_under(exported("vjepa/clips"), ".npy").size(), 14);
  const Matrix views = read_npy(exported("vjepa/clips/features/13.npy"));
  ASSERT_EQ(views.rows, 2);
  EXPECT_TRUE(std::ranges::equal(views.row(1), features[13][1]));

  extract("", "--window-step 0.4");
  const auto windows = read_hdf5<TokenRows>(exported("vjepa/clips.h5"), "windows");
  extract("", "--npy --window-step 0.4");
  // The first video lasts 0.5 s, and the second 0.8 s.
  const Matrix second = read_npy(exported("vjepa/clips/windows/1.npy"));
  ASSERT_EQ(second.rows, 2);
  EXPECT_TRUE(std::ranges::equal(second.row(1), windows[3]));
}

TEST_F(Layers, NpyFilesStayInTheirFolderAndNeverShareAName) {
  const auto extract_with_ids = [&](const std::string& first, const std::string& second) {
    here.write("ids.csv", fmt::format("path,id\n{0}/0.mkv,{1}\n{0}/1.mkv,{2}\n",
                                      fixture("attentive").string(), first, second));
    write_vjepa_job("");
    return reelmark("extract job.toml --npy --set datasets.clips.annotations=ids.csv");
  };
  EXPECT_EQ(extract_with_ids("../../up.mkv", "/root/v1.2").code, 0);
  const fs::path folder = exported("vjepa/clips/features");
  EXPECT_EQ(files_under(here.path(), ".npy"), (std::vector{folder / "up.npy", folder / "v1.2.npy"}));
  const Finished clash = extract_with_ids("a.mkv", "a");
  EXPECT_EQ(clash.code, 2);
  EXPECT_TRUE(mentions(clash.log, {"'a.mkv' and 'a' would both be written to a.npy"}));
}

TEST_F(Layers, AnotherLayerUnderOneNameIsAnotherModelInTheResults) {
  write_vjepa_job("[evaluations.near]\ntask = 'knn'");
  run("--set models.vjepa.layer=1");
  fs::copy(here / "runs/job", here / "first", fs::copy_options::recursive);
  run();
  EXPECT_EQ(occurrences(reelmark("report runs/job --leaderboards --format csv").out, "vjepa"), 2);
  EXPECT_TRUE(
      mentions(reelmark("compare first runs/job/results.json").out, {"the layers or poolings differ"}));
}

TEST_F(Layers, WhatTheNetworkLacksIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"layer = 3", "there is no block 3, since the network has 2"},
      {"layer = [1, 0]", "blocks count from 1"},
      {"layer = [1, 1]", "listed twice"},
      {"pooling = 'class'", "needs a class token"},
      {"pooling = 'cls'", "did you mean 'class'"},
      {"layer = 1\n[evaluations.e]\ntask = 'finetune'\nmodels = ['vjepa']", "runs the whole network"}};
  for (const auto& [keys, cause] : cases) {
    write_vjepa_job(keys + "\n[evaluations.near]\ntask = 'knn'");
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2) << keys;
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

TEST_F(Layers, TheClassTokenCanStandBesideTheMean) {
  write_vjepa_job(fmt::format(
      "[models.dino]\nweights = '{}'\ncrop = 16\npooling = ['auto', 'class', 'mean', 'class_and_mean']",
      fixture("models/dinov2").string()));
  ASSERT_EQ(reelmark("extract job.toml --only dino").code, 0);
  const auto feature = [&](const std::string& pooling) {
    return read_hdf5<Floats3>(exported("dino@pooling=" + pooling + "/clips.h5"), "features")[0][0];
  };
  std::vector<float> both = feature("auto");  // DINOv2's own feature is its class token.
  for (std::size_t i = 0; i < both.size(); ++i) EXPECT_NEAR(feature("class")[i], both[i], 1e-5);
  std::ranges::copy(feature("mean"), std::back_inserter(both));
  const std::vector<float> joined = feature("class_and_mean");
  ASSERT_EQ(joined.size(), both.size());
  for (std::size_t i = 0; i < both.size(); ++i) EXPECT_NEAR(joined[i], both[i], 1e-5);
}

using LayerSweep = OnStripes;

TEST_F(LayerSweep, EachLayerOfAGlobIsAFamilyThatCanBeSelected) {
  for (const char* name : {"run/epoch_1", "run/epoch_2"}) {
    fs::create_directories(here / name);
    fs::copy(fixture("models/r2plus1d"), here / name);
  }
  write_job(
      "[models.net]\nweights = 'run/epoch_*'\nlayer = [4, 8]\nframes = 4\nclips = 1\ncrop = 32\n"
      "[evaluations.near]\ntask = 'knn'\nmodels = ['net']\n"
      "[evaluations.probe]\ntask = 'attentive'\nmodels = ['net@layer=4/epoch_2']\nepochs = 1\n");
  const auto models_of = [&](const std::string& flags) {
    Names names;
    for (const Json& row : Json(run(flags)["results"])) names.push_back(row["model"]);
    return names;
  };
  EXPECT_EQ(models_of(""), (Names{"net@layer=4/epoch_1", "net@layer=8/epoch_1", "net@layer=4/epoch_2",
                                  "net@layer=8/epoch_2", "net@layer=4/epoch_2"}));
  const Json all = results();
  EXPECT_EQ(all["results"][2]["step"], 2);
  EXPECT_EQ(all["results"][2]["feature"], Json({{"layer", 4}, {"pooling", "auto"}}));
  EXPECT_EQ(all["globs"]["net@layer=8"], Json({"net@layer=8/epoch_1", "net@layer=8/epoch_2"}));
  EXPECT_EQ(models_of("--only near --only net@layer=8"),
            (Names{"net@layer=8/epoch_1", "net@layer=8/epoch_2"}));
  EXPECT_EQ(models_of("--only near --only net/epoch_1"),
            (Names{"net@layer=4/epoch_1", "net@layer=8/epoch_1"}));
  EXPECT_TRUE(
      mentions(reelmark("run job.toml --only net@layer=5").log, {"the job has nothing of that name"}));
}

}  // namespace
}  // namespace reelmark::test
