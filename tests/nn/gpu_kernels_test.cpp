#include "nn/kernel_twins.hpp"

namespace reelmark::test {
namespace {

TEST(KernelBodies, BytesToPatchesMatchesItsTwin) { expect_patch_twin(at::kCPU); }
TEST(KernelBodies, AddNormMatchesItsTwin) { expect_add_norm_twin(at::kCPU); }
TEST(KernelBodies, TheRotaryStepMatchesItsTwin) { expect_rotary_twin(at::kCPU); }

// On a GPU any of these would read out of bounds or at a misaligned address.
TEST(KernelBodies, RefuseWhatDoesNotFit) {
  const at::Tensor six = at::ones({6});
  EXPECT_THROW(nn::gpu::add_norm(six, six, six, six, 1), c10::Error);
  const at::Tensor shifted = at::ones({9}).slice(0, 1);
  EXPECT_THROW(nn::gpu::add_norm(shifted, shifted, shifted, shifted, 1), c10::Error);
  EXPECT_THROW(nn::gpu::add_norm(at::ones({8}), at::ones({4}), at::ones({8}), at::ones({8}), 1), c10::Error);
  EXPECT_THROW(nn::gpu::rotate_in_place(at::ones({1, 5, 24}), at::ones({2, 4, 8}), 1), c10::Error);
  EXPECT_THROW(nn::gpu::rotate_in_place(at::ones({1, 5, 36}), at::ones({2, 5, 12}), 6), c10::Error);
}

}  // namespace
}  // namespace reelmark::test
