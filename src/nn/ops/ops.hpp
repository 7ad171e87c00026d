#pragma once

#include <ATen/core/Tensor.h>

namespace reelmark::nn::ops {

// Whether our CPU kernels apply. They take fp32, and ATen runs every other type and device.
bool uses_kernels(const at::TensorOptions& options);

// A matrix product for training: it packs `b` each time, and uses ATen's threads. The result may be strided.
at::Tensor matmul(const at::Tensor& a, const at::Tensor& b);

}  // namespace reelmark::nn::ops
