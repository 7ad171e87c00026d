// Bounds on what stalls a GPU. Each is for a longer run less a shorter one, which leaves out what happens
// once.
#include "app/stripes.hpp"
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

class GpuCosts : public OnSimulator<OnStripes> {
 protected:
  // A rank's mean counts for each of the `units` that the long run has more than the short one.
  std::map<std::string, double> marginal(const std::string& short_flags, const std::string& long_flags,
                                         int units, int ranks = 1) const {
    results_on_gpus(here, {.name = "short", .flags = short_flags, .ranks = ranks, .threads = 1});
    results_on_gpus(here, {.name = "long", .flags = long_flags, .ranks = ranks, .threads = 1});
    std::map<std::string, double> costs;
    for (int rank = 0; rank < ranks; ++rank) {
      const Json before = simulator_report(here, "short", rank);
      const Json after = simulator_report(here, "long", rank);
      for (const char* key :
           {"syncs", "uploads", "pageable_uploads", "downloads", "communicators", "all_reduces"})
        costs[key] += (after[key].get<double>() - before[key].get<double>()) / units / ranks;
    }
    fmt::println("on {}: {}", counted(ranks, "rank"), costs);
    return costs;
  }
};

TEST_F(GpuCosts, OfAnExtractionBatch) {
  write_job("[evaluations.e]\ntask = 'knn'\nneighbours = 3\n");
  // The same 96 clips go in 12 batches, and in 48.
  const auto costs = marginal("--set models.tiny.batch_size=8", "--set models.tiny.batch_size=2", 36);
  // The halves allow for the workers' first batches, which may differ from run to run.
  EXPECT_LT(costs.at("syncs"), 1.5);
  EXPECT_LT(costs.at("uploads"), 1.5);
  EXPECT_GT(costs.at("uploads"), 0.5);
  EXPECT_LT(costs.at("pageable_uploads"), 0.5);
  EXPECT_LT(costs.at("downloads"), 1.5);
}

// A step of 8 clips, in two micro-batches.
TEST_F(GpuCosts, OfATrainingStep) {
  // Testing takes one clip at a time. Otherwise the size of a rank's last batch would depend on timing, and
  // each new size costs a self-check of the fast paths.
  write_job(
      fixture_model("cnn", "models/r2plus1d", "batch_size = 1") +
      "[evaluations.e]\ntask = 'finetune'\nmodels = ['cnn']\nepochs = 1\nbatch_size = 8\nmicro_batch = 4\n");
  for (const int ranks : {1, 2}) {
    for (const char* name : {"short", "long"}) fs::remove_all(here / name);
    const auto costs =
        marginal("--set evaluations.e.clips_per_epoch=1", "--set evaluations.e.clips_per_epoch=2", 4, ranks);
    // The ranks may share out the test videos differently in each run, which the halves allow for.
    EXPECT_LT(costs.at("syncs"), ranks == 1 ? 3.5 : 4.5);
    EXPECT_LT(costs.at("uploads"), 10.0 / ranks + 0.5);
    EXPECT_GT(costs.at("uploads"), 0.5);
    EXPECT_LT(costs.at("downloads"), 0.5);
    EXPECT_EQ(costs.at("all_reduces"), ranks - 1);
    EXPECT_EQ(costs.at("communicators"), 0);
  }
}

}  // namespace
}  // namespace reelmark::test
