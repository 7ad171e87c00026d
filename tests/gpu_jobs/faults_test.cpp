// A GPU that fails ends the job, blames nothing in it, and loses no finished work.
#include "helpers/faults.hpp"
#include "app/on_perception.hpp"
#include "app/stripes.hpp"
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

// Strikes the last rank, at the operator `on` once it has run `after` times.
GpuRun with_fault(const std::string& fault, const std::string& on, int after, int ranks = 1) {
  return {.ranks = ranks,
          .variables = fmt::format("REELMARK_SIMULATED_FAULT={} REELMARK_SIMULATED_FAULT_ON={} "
                                   "REELMARK_SIMULATED_FAULT_AFTER={} REELMARK_SIMULATED_FAULT_RANK={}",
                                   fault, on, after, ranks - 1)};
}

void expect_gpu_fault(const Scratch& here, const GpuRun& run,
                      const std::string& cause = "illegal memory access",
                      const std::string& state = "gpu_fault") {
  const Finished finished = run_on_gpus(here, run);
  EXPECT_EQ(finished.code, 76) << finished.log;
  EXPECT_EQ(occurrences(finished.log, cause), 1) << finished.log;
  EXPECT_EQ(occurrences(finished.log, ".mp4"), 0) << finished.log;
  EXPECT_EQ(read_json_object(here / run.name / "status.json")["state"], state);
  EXPECT_FALSE(exists(here / run.name / "results.json"));
  EXPECT_FALSE(exists(here / run.name / "cache/quarantine"));
}

class GpuFaults : public OnSimulator<OnStripes> {
 protected:
  // The 96 clips make 24 batches.
  static constexpr const char* small_batches = "--set models.tiny.batch_size=4";

  void write_knn_job() const { write_job("[evaluations.near]\ntask = 'knn'\nneighbours = 3\n"); }

  // Each batch is at least two copies, so the fault comes some batches before the end.
  GpuRun amid_extraction(const std::string& fault) const {
    results_on_gpus(here, {.name = "calm", .flags = small_batches});
    const int copies = simulator_report(here, "calm")["operators"]["aten::copy_"];
    GpuRun run = with_fault(fault, "aten::copy_", copies - 30);
    run.flags = small_batches;
    return run;
  }

  Json calm_rows() const { return read_json_object(here / "calm/results.json")["results"]; }
};

TEST_F(GpuFaults, InLoadingAndExtraction) {
  write_knn_job();
  expect_gpu_fault(here, with_fault("cuda", "", 0));
  expect_gpu_fault(here, amid_extraction("cuda"));
  const Json resumed = results_on_gpus(here, {.flags = small_batches});
  EXPECT_GT(resumed["work"]["features_reused"], 0);
  EXPECT_GT(resumed["work"]["features_computed"], 0);
  expect_same_scores(resumed["results"], calm_rows());
}

TEST_F(GpuFaults, InADestructor) {
  write_knn_job();
  expect_gpu_fault(here, amid_extraction("cuda_in_destructor"), "illegal memory access", "running");
  EXPECT_GT(results_on_gpus(here, {.flags = small_batches})["work"]["features_reused"], 0);
}

TEST_F(GpuFaults, InTrainingOnOneOfTwoRanksAndThenInNccl) {
  write_job(fixture_model("video", "models/videomae") + R"([evaluations.probe]
task = "linear"
models = ["video"]
weight_decay = 0.1
epochs = 5
[evaluations.tuned]
task = "finetune"
models = ["video"]
epochs = 3
clips_per_epoch = 1
batch_size = 8
micro_batch = 4
)");
  here.write("job.toml", "shard_seconds = 0\n" + read_text(here / "job.toml"));
  const Json expected = results_on_gpus(here, {.name = "calm", .ranks = 2})["results"];
  const int backward = simulator_report(here, "calm", 1)["operators"]["aten::native_layer_norm_backward"];
  expect_gpu_fault(here, with_fault("cuda", "aten::native_layer_norm_backward", backward / 2, 2));
  // On both ranks, so that neither waits for the deadline.
  expect_gpu_fault(
      here, {.ranks = 2, .variables = "REELMARK_SIMULATED_FAULT=nccl_error REELMARK_SIMULATED_FAULT_AFTER=7"},
      "NCCL has failed");
  const Finished resumed = run_on_gpus(here, {.ranks = 2});
  EXPECT_TRUE(mentions(resumed.log, {"rows: 1 cached", "resuming after step"}));
  expect_same_scores(read_json_object(here / "gpu/results.json")["results"], expected);
}

TEST_F(GpuFaults, InScoringIsNoRowsError) {
  // Every rank centres the features on its GPU, even one that then gets no episodes.
  write_job("[evaluations.e]\ntask = 'few_shot'\nmatcher = 'simpleshot'\nshots = 1\nepisodes = 100\n");
  results_on_gpus(here, {});
  fs::remove_all(here / "gpu/cache/rows");
  fs::remove(here / "gpu/results.json");
  expect_gpu_fault(here, with_fault("cuda", "", 1, 2));
}

TEST_F(GpuFaults, InAnExportedModelIsNotThatModelsError) {
  fs::create_directories(here / "sweep");
  for (const char* name : {"sweep/1.pt", "sweep/2.pt"})
    fs::copy_file(fixture("layouts/other.pt"), here / name);
  write_job(
      "[models.traced]\nweights = 'sweep/*.pt'\narchitecture = 'torchscript'\nframes = 4\nresize = 24\ncrop "
      "= 24\n"
      "[evaluations.near]\ntask = 'knn'\nmodels = ['traced']\n");
  expect_gpu_fault(here, with_fault("cuda", "", 0));
  expect_gpu_fault(here, with_fault("cuda", "aten::_convolution", 0));
}

using GpuTrackingFaults = OnSimulator<OnPerception>;

TEST_F(GpuTrackingFaults, WhileAVideoIsOpenKeepTheFinishedOnes) {
  PerceptionStandIn{.training = 0, .test = 0}.write(here / "data");
  write_perception_job("[evaluations.objects]\ntask = 'object_tracking'\n");
  const Json expected = results_on_gpus(here, {.name = "calm", .threads = 1})["results"];
  const int copies = simulator_report(here, "calm")["operators"]["aten::copy_"];
  GpuRun faulty = with_fault("cuda", "aten::copy_", copies - 1);
  faulty.threads = 1;
  expect_gpu_fault(here, faulty);
  const Json resumed = results_on_gpus(here, {.threads = 1});
  EXPECT_EQ(resumed["work"]["stages_computed"], 1);
  expect_same_scores(resumed["results"], expected);
}

// Stand-ins play Slurm, which would start the script again after each requeue.
TEST_F(GpuFaults, AreRequeuedALimitedNumberOfTimes) {
  write_knn_job();
  here.write("bin/squeue", "#!/bin/sh\necho 7 RUNNING\n");
  here.write("bin/scontrol", "#!/bin/sh\necho \"$@\" >>requests\n");
  // Like some launchers, this one does not pass the exit code on.
  here.write("bin/launch", "#!/bin/sh\n\"$@\" || exit 1\n");
  here.write("site.sh", fmt::format("launcher=(launch)\nmost_crashes=2\nreelmark={}-simulated\n",
                                    shell_word(program_path())));
  const std::string script = fmt::format(
      "chmod +x bin/* && PATH=$PWD/bin:$PATH SLURM_JOB_ID=7 REELMARK_SITE=site.sh REELMARK_SLURM={0} "
      "REELMARK_SIMULATED_FAULT=cuda bash {0}/run.sbatch job.toml --cache cache",
      shell_word(source_folder() / "slurm"));
  for (const int code : {75, 75, 1}) EXPECT_EQ(shell(here, script).code, code);
  EXPECT_EQ(read_text(here / "requests"), "requeue 7\nrequeue 7\n");
}

}  // namespace
}  // namespace reelmark::test
