#include <sstream>

#include "app/stripes.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class CheckpointCases : public Program, public ::testing::WithParamInterface<const char*> {};

// Each case has PyTorch's feature in fp32.
TEST_P(CheckpointCases, GivePyTorchsFeatureWithNoSettings) {
  fs::copy(fixture("cases") / GetParam(), here.path(), fs::copy_options::recursive);
  const Finished finished = reelmark("extract job.toml --out out");
  ASSERT_EQ(finished.code, 0) << finished.log;
  const std::vector<float> found = read_hdf5<Floats3>(here / "out/features/m/d.h5", "features").at(0).at(0);
  std::istringstream text(read_text(here / "expected_feature.txt"));
  const std::vector<float> expected{std::istream_iterator<float>(text), {}};
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected[i], 1e-4) << i;
}

INSTANTIATE_TEST_SUITE_P(Weights, CheckpointCases,
                         ::testing::Values("dinov2-teacher", "mmaction2-videomae", "compiled-blocks",
                                           "videomae-v2-giant"));

class CheckpointFiles : public OnStripes {
 protected:
  void write_model_job(const std::string& model, const std::string& view = "") const {
    here.write("job.toml", fmt::format("datasets.clips = {{format = 'csv', annotations = 'clips.csv'}}\n"
                                       "evaluations.e = {{task = 'knn', view = {{clips = 'v'}}}}\n"
                                       "[views.v]\nframes = 2\nclips = 1\n{}\n[models.m]\n{}\n",
                                       view, model));
  }

  // The view that the job would take.
  Json planned_view(const std::string& model, const std::string& view = "") const {
    write_model_job(model, view);
    const Finished finished = reelmark("check job.toml --json");
    EXPECT_EQ(finished.code, 0) << finished.log << finished.out;
    return Json::parse(finished.out)["features"][0]["view"];
  }

  std::string refusal_of(const std::string& model) const {
    write_model_job(model);
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2) << model;
    return finished.log;
  }

  std::string copied(const std::string& name) const {
    const fs::path copy = fs::path(name).filename();
    fs::copy(fixture(name), here / copy);
    return fmt::format("weights = '{}'\n", copy.string());
  }

  void flip_bit_at(const fs::path& file, std::size_t place) const {
    std::string bytes = read_bytes(here / file);
    bytes.at(place) ^= 1;
    here.write(file, bytes);
  }
};

TEST_F(CheckpointFiles, AFinetunedMvdIsToldByItsArgumentsAndTheRowSaysWhatWasAssumed) {
  write_model_job(copied("origins/mvd_finetuned.pth") + "config.num_attention_heads = 2");
  const Json row = run()["results"][0];
  EXPECT_TRUE(mentions(to_text(row.value("assumed", Json())), {"MVD's position table", "ImageNet's mean"}));
  EXPECT_EQ(row["view"]["crop"], Json::array({16, 16}));
  EXPECT_FALSE(run("--set models.m.layout=mvd --set models.m.mean=0.5")["results"][0].contains("assumed"));
}

TEST_F(CheckpointFiles, AKeyWithoutEffectIsRefused) {
  const std::string mvd = copied("origins/mvd_finetuned.pth") + "config.num_attention_heads = 2\n";
  const std::string random = "weights = 'random'\narchitecture = 'r2plus1d_18'\nconfig.width = 4\n";
  const std::string program = copied("layouts/other.pt") + "architecture = 'torchscript'\n";
  for (const auto& [model, key, value] : {std::tuple{mvd, "config.table_frames", "4"},
                                          {mvd, "config.qkv_bias", "false"},
                                          {mvd, "seed", "1"},
                                          {mvd, "ignore", "['haed.']"},
                                          {random, "prefix", "'model.'"},
                                          {program, "rename", "{a = 'b'}"}}) {
    EXPECT_TRUE(mentions(refusal_of(fmt::format("{}{} = {}", model, key, value)),
                         {fmt::format("models.m.{}: has no effect", key)}));
  }
}

TEST_F(CheckpointFiles, ThePreprocessorsColoursHoldUnderAPreset) {
  const std::string model = copied("models/videomae");
  here.write("videomae/video_preprocessor_config.json",
             R"({"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5})");
  const Json own = {0.1, 0.2, 0.3};
  EXPECT_EQ(planned_view(model, "preset = 'videomae_ssv2'")["mean"], own);
  EXPECT_EQ(planned_view(model + "preset = 'severe'", "preset = 'charades'")["mean"], own);
  EXPECT_EQ(planned_view(model + "preset = 'severe'", "mean = 0.7")["mean"][0], 0.7);
  EXPECT_EQ(planned_view(model, "preset = 'charades'")["mean"][0], 0.45);
}

TEST_F(CheckpointFiles, ThePreprocessorsSizeAndStepsAreFollowed) {
  const std::string model = copied("models/dinov2");
  here.write("dinov2/preprocessor_config.json",
             R"({"do_normalize": false, "image_mean": 0.4, "size": {"shortest_edge": 40}, "crop_size": 35})");
  const Json view = planned_view(model);
  EXPECT_EQ(Json::array({view["resize"], view["crop"][0], view["mean"][0], view["std"][0]}),
            Json::array({40, 35, 0, 1}));

  here.write("dinov2/preprocessor_config.json",
             R"({"do_normalize": false, "do_rescale": false, "size": 28})");
  EXPECT_TRUE(mentions(refusal_of(model), {"preprocessor_config.json", "set the model's mean"}));
  EXPECT_EQ(planned_view(model + "mean = 0.5\nstd = 0.5")["crop"][0], 28);
}

TEST_F(CheckpointFiles, AStrayPreprocessorIsNotUsed) {
  here.write("preprocessor_config.json", R"({"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5})");
  EXPECT_EQ(planned_view(copied("layouts/r2plus1d.safetensors"))["mean"], Json::array({0.485, 0.456, 0.406}));
}

TEST_F(CheckpointFiles, APreprocessorBesideAProgramIsAskedAbout) {
  here.write("preprocessor_config.json", R"({"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5})");
  const std::string model =
      copied("layouts/other.pt") + "architecture = 'torchscript'\nframes = 3\ncrop = 16\n";
  EXPECT_TRUE(mentions(refusal_of(model), {"[0.1, 0.2, 0.3]", "may be another model's"}));
  EXPECT_EQ(planned_view(model + "mean = [0.1, 0.2, 0.3]\nstd = [0.5, 0.5, 0.5]")["mean"][2], 0.3);
}

TEST_F(CheckpointFiles, ACropAloneScalesTheResizeUnlessAViewGivesOnlyThat) {
  const std::string model = copied("models/dinov2") + "crop = 28";
  EXPECT_EQ(planned_view(model)["resize"], 32);
  EXPECT_EQ(planned_view(model, "resize = 112\ncrop = 56")["resize"], 56);
  EXPECT_EQ(planned_view(model, "resize = 30")["resize"], 30);
}

TEST_F(CheckpointFiles, CheckRunsAnExportedModel) {
  const std::string model =
      copied("layouts/other.pt") + "architecture = 'torchscript'\nresize = 16\ncrop = 16\n";
  EXPECT_EQ(planned_view(model + "frames = 3")["frames"], 3);
  write_model_job(model);  // Its convolution spans three frames.
  const Finished finished = reelmark("check job.toml");
  EXPECT_NE(finished.code, 0);
  EXPECT_TRUE(mentions(finished.out, {"other.pt", "fails on an input of shape [1, 3, 2, 16, 16]"}));
}

TEST_F(CheckpointFiles, AChangedBitOfAZippedCheckpointIsFound) {
  const std::string model = copied("origins/mvd_finetuned.pth") + "config.num_attention_heads = 2";
  write_model_job(model);
  run();
  // The lowest bit of a 1.0 in fc_norm's weight.
  flip_bit_at("mvd_finetuned.pth",
              read_bytes(here / "mvd_finetuned.pth").find(std::string_view("\0\0\x80\x3f\0\0\x80\x3f", 8)));
  for (int again = 0; again < 2; ++again)
    EXPECT_TRUE(mentions(refusal_of(model), {"mvd_finetuned.pth: is damaged", "CRC"}));
}

TEST_F(CheckpointFiles, AChangedBitOfAFinetunedFileIsFound) {
  write_job("[evaluations.e]\ntask = 'finetune'\nepochs = 1\nclips_per_epoch = 1\n");
  const fs::path file = "runs/job" / fs::path(to_plain_text(run()["results"][0]["weights_file"]));
  EXPECT_EQ(reelmark("inspect " + shell_word(file)).code, 0);
  flip_bit_at(file, fs::file_size(here / file) - 4);
  EXPECT_TRUE(mentions(refusal_of(fmt::format("weights = '{}'", file.string())), {"is damaged", "checksum"}));
}

}  // namespace
}  // namespace reelmark::test
