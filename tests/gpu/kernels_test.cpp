#include <numbers>

#include "gpu/gpu.hpp"
#include "nn/kernel_twins.hpp"
#include "nn/layers.hpp"

namespace reelmark::test {
namespace {

TEST_F(Gpu, OurKernelsMatchTheirTwins) {
  const c10::Device gpu(c10::kCUDA, 0);
  expect_patch_twin(gpu);
  expect_add_norm_twin(gpu);
  expect_rotary_twin(gpu);
}

// At -3 the tanh form is a tenth too small. Larger outputs beside it hide that from a self-check.
TEST_F(Gpu, AFrozenLayersGeluIsTheExactOneInFp16) {
  const auto half = at::device(c10::Device(c10::kCUDA, 0)).dtype(at::kHalf);
  const nn::PackedLayer identity{.weight = at::eye(8, half), .bias = at::zeros({8}, half)};
  const nn::Context frozen{.params = {{}, {{"layer.weight", identity}}}, .type = at::kHalf};
  const at::Tensor inputs = at::arange(-3, 5, half).repeat({8, 1});
  const at::Tensor outputs = nn::linear(frozen, "layer", inputs, {.activation = nn::Activation::gelu}).cpu();
  for (int x = -3; x < 5; ++x) {
    const double exact = x * std::erfc(-x / std::numbers::sqrt2) / 2;
    EXPECT_NEAR(outputs[0][x + 3].item<double>(), exact, 1e-3 * std::abs(exact)) << x;
  }
}

}  // namespace
}  // namespace reelmark::test
