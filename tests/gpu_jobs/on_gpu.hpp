#pragma once

#include "helpers/gpus.hpp"
#include "helpers/program.hpp"

// The program on GPUs: build/reelmark on the real ones of a CUDA build, and otherwise
// build/reelmark-simulated.
namespace reelmark::test {

struct GpuRun {
  std::string name = "gpu";  // Of the output folder, which also holds the cache.
  std::string flags;
  std::string device = "cuda";
  int ranks = 1;
  int gpus = ranks;  // Simulated ones. Ranks share whatever real ones there are.
  int threads = 3;
  std::string variables;  // NAME=VALUE ...
};

// Runs job.toml. A finding of the simulator fails the test, whatever the exit code.
Finished run_on_gpus(const Scratch& here, const GpuRun& run);
// The same for a run that must succeed. Returns its results.json.
Json results_on_gpus(const Scratch& here, const GpuRun& run);

// The simulator's counters, for one rank of the last run of that name.
Json simulator_report(const Scratch& here, const std::string& name = "gpu", int rank = 0);

// The flags that make each model and each finetuning of these rows compute in fp32.
std::string in_fp32(const Json& rows);

// The job's table for a model of tests/fixtures, on a small view.
std::string fixture_model(const std::string& name, const std::string& weights, const std::string& keys = "");

bool has_real_gpu();

// A fixture of tests/cli, whose tests are skipped without a GPU.
template <class Jobs>
class OnGpu : public Jobs {
 protected:
  void SetUp() override {
    if (gpus_are_simulated() || has_real_gpu()) return;
    ASSERT_FALSE(environment("REELMARK_REQUIRE_GPU")) << "no GPU is visible to this build";
    GTEST_SKIP() << "needs a GPU";
  }
};

// The same for tests that need the simulator's counters or faults.
template <class Jobs>
class OnSimulator : public Jobs {
 protected:
  void SetUp() override {
    if (!gpus_are_simulated()) GTEST_SKIP() << "needs the simulated GPU";
  }
};

}  // namespace reelmark::test
