// How a job meets the GPUs that a cluster gives it.
#include "app/stripes.hpp"
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

class GpuCluster : public OnSimulator<OnStripes> {
 protected:
  static constexpr const char* two_probes =
      "[evaluations.e]\ntask = 'linear'\nweight_decay = [0.01, 0.1]\nepochs = 20\n";
};

TEST_F(GpuCluster, TrainingsShareACommunicatorOrAllFallBackToMpi) {
  write_job(two_probes);
  const Finished healthy = run_on_gpus(here, {.ranks = 2});
  ASSERT_EQ(healthy.code, 0) << healthy.log;
  EXPECT_EQ(occurrences(healthy.log, "by NCCL"), 1);
  EXPECT_EQ(occurrences(healthy.log, "one rank for each GPU"), 0);
  EXPECT_EQ(simulator_report(here)["communicators"], 1);
  EXPECT_GT(simulator_report(here)["all_reduces"], 40);
  const Json expected = read_json_object(here / "gpu/results.json")["results"];

  fs::remove_all(here / "gpu/cache/rows");
  const Finished fallen = run_on_gpus(
      here,
      {.ranks = 2, .variables = "REELMARK_SIMULATED_FAULT=nccl_connect REELMARK_SIMULATED_FAULT_RANK=1"});
  ASSERT_EQ(fallen.code, 0) << fallen.log;
  EXPECT_EQ(occurrences(fallen.log, "NCCL cannot start"), 1);
  EXPECT_TRUE(mentions(fallen.log, {"by MPI", "rank 1: unhandled cuda error", "--gpus-per-node"}));
  const Json rows = read_json_object(here / "gpu/results.json")["results"];
  for (const int i : {0, 1}) EXPECT_EQ(rows[i]["metrics"], expected[i]["metrics"]);
}

TEST_F(GpuCluster, ARankThatTrainsOnOneOfItsGpusSaysHowToUseAll) {
  write_job(std::string(two_probes) + "[evaluations.near]\ntask = 'knn'\n");
  const Finished frozen = run_on_gpus(here, {.flags = "--only near", .gpus = 4});
  EXPECT_EQ(frozen.code, 0);
  EXPECT_EQ(occurrences(frozen.log, "one rank for each GPU"), 0);
  EXPECT_EQ(simulator_report(here)["contexts"], (Json{0, 1, 2, 3}));
  const std::string log = run_on_gpus(here, {.gpus = 4}).log;
  EXPECT_EQ(occurrences(log, "one rank for each GPU"), 1);
  EXPECT_TRUE(mentions(log, {"mpirun -n 4"}));
}

TEST_F(GpuCluster, AJobThatCannotUseItsGpusStopsWithTheCause) {
  write_job("[evaluations.near]\ntask = 'knn'\n");
  const std::string old_driver = "REELMARK_SIMULATED_DRIVER=12040 ";
  const std::vector<std::pair<GpuRun, Names>> cases = {
      {{.device = "auto", .ranks = 2, .variables = old_driver + "SLURM_JOB_GPUS=2,3"},
       {"given GPUs (SLURM_JOB_GPUS=2,3)", "CUDA 12.4", "REELMARK_ENV=cuda12", "--device cpu"}},
      {{.device = "auto", .gpus = 0, .variables = "CUDA_VISIBLE_DEVICES=GPU-8932f937"},
       {"no CUDA-capable device"}},
      {{.device = "auto", .variables = "REELMARK_SIMULATED_DRIVER=0 SLURM_GPUS_ON_NODE=4"},
       {"no NVIDIA driver"}},
      {{.gpus = 0}, {"says --device cuda", "CUDA_VISIBLE_DEVICES=''"}}};
  for (const auto& [run, parts] : cases) {
    const Finished finished = run_on_gpus(here, run);
    EXPECT_EQ(finished.code, 2) << run.variables;
    EXPECT_EQ(occurrences(finished.log, "cannot use a GPU"), 1);
    EXPECT_TRUE(mentions(finished.log, parts));
  }
  EXPECT_EQ(run_on_gpus(here, {.device = "cpu", .variables = old_driver + "SLURM_JOB_GPUS=0"}).code, 0);
  const Finished not_given =
      run_on_gpus(here, {.device = "auto", .variables = old_driver + "CUDA_VISIBLE_DEVICES=-1"});
  EXPECT_EQ(not_given.code, 0);
  EXPECT_TRUE(mentions(not_given.log, {"runs on the CPU", "REELMARK_ENV=cuda12"}));
}

TEST_F(GpuCluster, ABuildWithoutCudaRefusesTheGpusThatItIsGiven) {
  const auto given_a_gpu = [&](const std::string& action) {
    return shell(here, fmt::format("{} SLURM_STEP_GPUS=0 {} {} job.toml", without_gpus,
                                   shell_word(program_path()), action));
  };
  const Finished refused = given_a_gpu("run");
  EXPECT_EQ(refused.code, 2);
  EXPECT_TRUE(mentions(refused.log, {"SLURM_STEP_GPUS=0", "this build has no CUDA"}));
  const Finished checked = given_a_gpu("check");
  EXPECT_EQ(checked.code, 2);
  EXPECT_TRUE(mentions(checked.out, {"SLURM_STEP_GPUS=0", "this build has no CUDA"}));
}

}  // namespace
}  // namespace reelmark::test
