#pragma once

#include <ATen/core/Tensor.h>
#include <array>
#include <span>

namespace reelmark::nn {

// Left, top, right and bottom, in cells of a feature map.
using Region = std::array<double, 4>;

// RoIAlign with aligned corners and adaptive sampling, differentiable on any device.
// From a map [rows, columns, D] to [regions, bins, bins, D].
at::Tensor roi_align(const at::Tensor& map, std::span<const Region> regions, std::int64_t bins);

}  // namespace reelmark::nn
