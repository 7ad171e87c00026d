// CUDA graphs and activation checkpointing are on by default, and change no result.
#include "app/stripes.hpp"
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

template <template <class> class Device>
class TrainingJobs : public Device<OnStripes> {
 protected:
  TrainingJobs() {
    this->write_job(R"([models.vit]
architecture = "videomae"
weights = "random"
config = { hidden_size = 32, num_hidden_layers = 8, num_attention_heads = 2, intermediate_size = 128, patch_size = 8, image_size = 32 }
frames = 4
stride = 1
clips = 1
crops = 1
batch_size = 1
[evaluations.e]
task = "finetune"
models = ["vit"]
epochs = 2
clips_per_epoch = 1
batch_size = 16
micro_batch = 8
)");
  }

  Json losses_of(const std::string& name) const {
    return read_json_object(this->here / name / "results.json")["results"][0]["training"]["losses"];
  }
};

using GpuTraining = TrainingJobs<OnGpu>;
using SimulatedTraining = TrainingJobs<OnSimulator>;

TEST_F(GpuTraining, PassesAreCapturedForEachKindOfNetwork) {
  const Finished finished = run_on_gpus(here, {.flags = "--set \"evaluations.e.models=['vit','tiny']\""});
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(occurrences(finished.log, "CUDA graph"), 0) << finished.log;
  // Two networks, each with four steps of two passes.
  if (gpus_are_simulated()) {
    EXPECT_GE(simulator_report(here)["operators"]["graph"], 16);
  }
}

TEST_F(SimulatedTraining, AWrongGraphGivesWayToSingleLaunches) {
  results_on_gpus(here, {.name = "right"});
  const Finished finished = run_on_gpus(here, {.variables = "REELMARK_SIMULATED_FAULT=wrong_graph"});
  EXPECT_EQ(occurrences(finished.log, "CUDA graph of a training pass failed its self-check"), 1)
      << finished.log;
  EXPECT_EQ(losses_of("gpu"), losses_of("right"));
}

TEST_F(SimulatedTraining, ATransformerThatDoesNotFitRecomputesItsBlocks) {
  // Passes of unequal size are not captured. The simulator's graphs never reuse memory, and its attention
  // keeps more in 16 bits than a GPU's.
  const std::string uneven =
      "--set evaluations.e.precision=fp32 --set evaluations.e.batch_size=31 --set "
      "evaluations.e.micro_batch=16";
  results_on_gpus(here, {.name = "roomy", .flags = uneven});
  const double megabytes = simulator_report(here, "roomy")["peak_bytes"].get<double>() / 1e6;
  results_on_gpus(
      here, {.flags = uneven, .variables = fmt::format("REELMARK_SIMULATED_MEMORY_MB={}", 0.7 * megabytes)});
  EXPECT_EQ(losses_of("gpu"), losses_of("roomy"));
}

}  // namespace
}  // namespace reelmark::test
