#pragma once

#include <ATen/core/Tensor.h>

// Tensor operations that are no layer of a network.
namespace reelmark::ops {

// Whether our CPU kernels serve. They take fp32, and ATen runs every other type and device.
bool uses_kernels(const at::TensorOptions& options);

// For training: it packs `b` anew each time, and uses all of ATen's threads. The result may have gaps.
at::Tensor matmul(const at::Tensor& a, const at::Tensor& b);

}  // namespace reelmark::ops
