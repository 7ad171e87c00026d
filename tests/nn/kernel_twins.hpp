#pragma once

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include "helpers/tensors.hpp"
#include "nn/attention.hpp"
#include "nn/kernels.hpp"
#include "nn/pixels.hpp"

// Each CUDA kernel against its ATen twin on the CPU. On the device "cpu" the kernel's body runs on the host.
namespace reelmark::test {

// Each type, with one rounding of it and a little more.
inline const std::vector<std::pair<at::ScalarType, double>> kernel_types = {
    {at::kFloat, 2e-6}, {at::kHalf, 1e-3}, {at::kBFloat16, 8e-3}};

inline at::Tensor seeded(at::IntArrayRef shape, int number) {
  return at::randn(shape, nn::generator_for(0, "kernels", number));
}

inline void expect_patch_twin(c10::Device device) {
  // An odd frame and spare pixels on both axes, and then whole frames as a convolutional network takes them.
  const at::Tensor bytes = at::randint(256, {2, 5, 11, 14, 3}, nn::generator_for(0, "bytes"), at::kByte);
  for (const auto& [tubelet, patch, bgr] : {std::tuple{2, 4, false}, {3, 3, true}, {1, 1, true}}) {
    const View view{.bgr = bgr, .mean = {0.2, 0.5, 0.7}, .std = {0.25, 0.5, 1}};
    for (const auto& [type, bound] : kernel_types) {
      const at::Tensor expected = nn::Pixels(bytes, view).patches(tubelet, patch, at::kFloat);
      const at::Tensor found = nn::gpu::bytes_to_patches(bytes.to(device), {4.0 / 255, 2.0 / 255, 1.0 / 255},
                                                         {-0.8, -1, -0.7}, bgr, tubelet, patch, type);
      ASSERT_EQ(found.sizes(), expected.sizes());
      EXPECT_EQ(found.scalar_type(), type);
      EXPECT_LT(relative_error(found, expected), bound) << type << " in patches of " << patch;
    }
  }
}

inline void expect_add_norm_twin(c10::Device device) {
  // Fewer quads than a warp has lanes, as many, and a number that they do not divide.
  for (const std::int64_t width : {8, 128, 1412}) {
    const at::Tensor stream = seeded({3, 7, width}, 0) + 5;
    const at::Tensor gain = seeded({width}, 1);
    const at::Tensor bias = seeded({width}, 2);
    for (const auto& [type, bound] : kernel_types) {
      const at::Tensor branch = seeded({3, 7, width}, 3).to(type);
      const auto [sum, normed] =
          nn::gpu::add_norm(stream.to(device), branch.to(device), gain.to(device), bias.to(device), 0.1);
      EXPECT_TRUE(sum.cpu().equal(stream + branch));
      EXPECT_EQ(normed.scalar_type(), type);
      EXPECT_LT(relative_error(
                    normed, at::layer_norm(exact(stream + branch), {width}, exact(gain), exact(bias), 0.1)),
                bound)
          << type << " at a width of " << width;
      const at::Tensor by_rms =
          std::get<1>(nn::gpu::add_norm(stream.to(device), branch.to(device), gain.to(device), {}, 0.1));
      EXPECT_LT(relative_error(by_rms, at::rms_norm(exact(stream + branch), {width}, exact(gain), 0.1)),
                bound)
          << type;
    }
  }
}

inline void expect_rotary_twin(c10::Device device) {
  for (const auto& [width, gap] : {std::pair{12, 1}, {24, 12}}) {
    const at::Tensor table = seeded({2, 5, width}, 4);
    for (const auto& [type, bound] : kernel_types) {
      const at::Tensor qkv = seeded({2, 5, 3 * 3 * width}, 5).to(type);
      const at::Tensor found = qkv.to(device, type, false, /*copy=*/true);
      nn::gpu::rotate_in_place(found, table.to(device), gap);
      // Weights that are not frozen take the twin.
      EXPECT_LT(relative_error(found, nn::rotated({nn::NamedTensors()}, exact(qkv), {table, gap})), bound)
          << type;
      EXPECT_TRUE(found.cpu().chunk(3, 2)[2].equal(qkv.chunk(3, 2)[2])) << "the values must stay as they are";
    }
  }
}

}  // namespace reelmark::test
