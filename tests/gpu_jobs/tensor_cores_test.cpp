#include "app/stripes.hpp"
#include "gpu_jobs/on_gpu.hpp"

namespace reelmark::test {
namespace {

class TensorCores : public OnSimulator<OnStripes> {
 protected:
  int tf32_products(const std::string& name, const std::string& flags) const {
    results_on_gpus(here, {.name = name, .flags = flags});
    return simulator_report(here, name)["tf32_operators"];
  }
};

TEST_F(TensorCores, TrainHeadsUnlessTheModelAsksForFp32) {
  const std::string probe = "--only probe --set evaluations.probe.weight_decay=0.01";
  EXPECT_GT(tf32_products("usual", probe), 100);
  EXPECT_EQ(tf32_products("exact", probe + " --set models.tiny.precision=fp32"), 0);
  EXPECT_EQ(tf32_products("untrained", "--only episodes --set evaluations.episodes.episodes=20"), 0);
}

}  // namespace
}  // namespace reelmark::test
