// The fast paths are on by default, and one that goes wrong gives way to its twin.
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

// 147 tokens in heads of 16 channels, so that attention is timed. Six batches follow the one that is checked.
template <template <class> class Device>
class FastPathJobs : public Device<Program> {
 protected:
  FastPathJobs() {
    std::string list = "id,path,label,start\n";
    for (int i = 0; i < 7; ++i)
      list += fmt::format("{},{},{},{}\n", i, fixture("frames").string(), i % 2, i / 30.0);
    this->here.write("clips.csv", list);
    const std::string vjepa = fmt::format("weights = '{}'\nresize = 56\ncrop = 56\nbatch_size = 1",
                                          fixture("classifiers/vjepa2").string());
    this->here.write("job.toml",
                     fmt::format(R"([datasets.clips]
format = "csv"
annotations = "clips.csv"
frame_rate = 30
[models.vjepa]
{0}
{1}
[models.vjepa_bf16]
{0}
precision = "bf16"
[evaluations.own]
task = "classify"
)",
                                 vjepa, fixture_model("resnet", "models/r2plus1d", "batch_size = 1")));
  }

  void expect_probabilities_of(const std::string& name, const std::string& reference) const {
    const auto top = [&](const std::string& run, int row) {
      const Json rows = read_json_object(this->here / run / "results.json")["results"];
      return read_json_object(this->here / run / to_plain_text(rows[row]["outcomes"]))["top_probabilities"]
          .flatten();
    };
    // The last model is in bf16, which alone has GELU inside its products.
    for (const auto& [row, bound] : {std::pair{0, 0.005}, {1, 0.005}, {2, 0.02}}) {
      const Json expected = top(reference, row);
      const Json found = top(name, row);
      for (const auto& [place, value] : expected.items())
        EXPECT_NEAR(found.at(place).template get<double>(), value.template get<double>(), bound) << name;
    }
  }
};

using GpuFastPaths = FastPathJobs<OnGpu>;
using SimulatedFastPaths = FastPathJobs<OnSimulator>;

TEST_F(GpuFastPaths, AllPassTheirSelfChecks) {
  results_on_gpus(here, {.name = "cpu", .device = "cpu"});
  const Finished finished = run_on_gpus(here, {});
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(occurrences(finished.log, "plain operators run instead"), 0) << finished.log;
  // Which attention backends exist depends on the GPU, but every GPU has one of them.
  EXPECT_EQ(occurrences(finished.log, "convolution is passed over"), 0) << finished.log;
  EXPECT_LT(occurrences(finished.log, "ttention is passed over"), 3) << finished.log;
  expect_probabilities_of("gpu", "cpu");
  if (!gpus_are_simulated()) return;

  const Json operators = simulator_report(here)["operators"];
  // Seven clips, and two blocks in the encoder. The rest are timed, so either side may win.
  for (const auto& [name, least] : {std::pair{"reelmark::bytes_to_patches", 21},
                                    {"reelmark::add_norm", 42},
                                    {"reelmark::rotate_", 28},
                                    {"aten::_addmm_activation", 14},
                                    {"aten::cudnn_convolution_relu", 4},
                                    {"aten::cudnn_convolution_add_relu", 4},
                                    {"aten::_scaled_dot_product_cudnn_attention", 4},
                                    {"aten::_scaled_dot_product_flash_attention", 4},
                                    {"aten::_scaled_dot_product_efficient_attention", 4}})
    EXPECT_GE(operators.value(name, 0), least) << name;
}

TEST_F(SimulatedFastPaths, ThoseThatGiveWrongResultsAreNamedAndDropped) {
  results_on_gpus(here, {.name = "cpu", .device = "cpu"});
  const std::map<std::string, std::string> paths = {
      {"reelmark::bytes_to_patches", "the patch kernel"},
      {"reelmark::add_norm", "the add-and-norm kernel"},
      {"reelmark::rotate_", "the rotary kernel"},
      {"aten::_addmm_activation", "GELU in the product"},
      {"aten::cudnn_convolution_relu", "the fused convolution"},
      {"aten::cudnn_convolution_add_relu", "the fused convolution"},
      {"aten::_scaled_dot_product_cudnn_attention", "cuDNN's attention"},
      {"aten::_scaled_dot_product_flash_attention", "FlashAttention"},
      {"aten::_scaled_dot_product_efficient_attention", "memory-efficient attention"}};
  std::string spoiled;
  for (const auto& [name, words] : paths) spoiled += (spoiled.empty() ? "" : ",") + name;
  const Finished finished = run_on_gpus(here, {.variables = "REELMARK_SIMULATED_SPOIL=" + spoiled});
  ASSERT_EQ(finished.code, 0) << finished.log;
  for (const auto& [name, words] : paths)
    EXPECT_EQ(occurrences(finished.log, "cuda:0: " + words + " failed its self-check"), 1) << finished.log;
  expect_probabilities_of("gpu", "cpu");
}

}  // namespace
}  // namespace reelmark::test
