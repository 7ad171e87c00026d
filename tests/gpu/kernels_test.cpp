#include "gpu/gpu.hpp"
#include "nn/kernel_twins.hpp"

namespace reelmark::test {
namespace {

TEST_F(Gpu, OurKernelsMatchTheirTwins) {
  const c10::Device gpu(c10::kCUDA, 0);
  expect_patch_twin(gpu);
  expect_add_norm_twin(gpu);
  expect_rotary_twin(gpu);
}

}  // namespace
}  // namespace reelmark::test
