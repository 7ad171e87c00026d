#include "helpers/exported.hpp"

#include "app/stripes.hpp"
#include "gpu_jobs/cpu_results.hpp"
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

class GpuExported : public OnGpu<OnStripes> {
 protected:
  // They were exported on a CPU, and make tensors there.
  void write_graphs_job(const Names& graphs, const std::string& evaluation) const {
    std::string job = "datasets.clips = {format = 'csv', annotations = 'clips.csv'}\n";
    for (const std::string& graph : graphs)
      job += fmt::format("[models.{}]\nweights = '{}'\n", graph, exported_file(here, graph).string());
    here.write("job.toml", job + "[evaluations.e]\n" + evaluation);
  }
};

TEST_F(GpuExported, GiveTheCpusFeatures) {
  write_graphs_job({"varied_2_13", "varied_decomposed_2_13", "tokens_batch_2", "swin", "mvit"},
                   "task = 'retrieval'");
  expect_cpu_results(here);
  EXPECT_EQ(read_json_object(here / "default_precision/results.json")["results"][0]["precision"], "fp16");
}

TEST_F(GpuExported, AreFinetunedAsOnTheCpuWithCudaGraphs) {
  write_graphs_job({"varied_2_13", "tokens_batch_2"},
                   "task = 'finetune'\nrecipe = 'severe'\nepochs = 1\nclips_per_epoch = 1\nbatch_size = 16\n"
                   "micro_batch = 8\nlearning_rate = 1e-5");
  expect_cpu_results(here);
  const Finished finished = run_on_gpus(here, {.name = "captured"});
  EXPECT_EQ(occurrences(finished.log, "CUDA graph"), 0) << finished.log;
  // Two networks, each with two steps of two passes.
  if (gpus_are_simulated()) {
    EXPECT_GE(simulator_report(here, "captured")["operators"]["graph"], 8);
  }
}

}  // namespace
}  // namespace reelmark::test
