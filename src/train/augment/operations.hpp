#pragma once

#include <ATen/core/Tensor.h>

#include <array>

#include "video/colour_changes.hpp"

// Each function changes fp32 [frames, RGB, height, width] in 0..255, without waiting for their device.
namespace reelmark::train {

// RandAugment's operations take and return whole numbers, as Pillow's do.
at::Tensor changed(const at::Tensor& frames, const ColourChange& change);
at::Tensor autocontrasted(const at::Tensor& frames);

// The point (x, y) comes from (ax + by + c, dx + ey + f), in pixels, and is grey if that is outside.
using Affine = std::array<double, 6>;
at::Tensor warped(const at::Tensor& frames, const Affine& source);
Affine rotation(Size size, double degrees);

// torchvision's adjustments. `amount` is a factor, or for hue a share of the circle.
enum class Jitter : std::uint8_t { brightness, contrast, saturation, hue };
at::Tensor jittered(const at::Tensor& frames, Jitter what, double amount);

}  // namespace reelmark::train
