#pragma once

#include <ATen/ATen.h>

namespace reelmark::test {

inline at::Tensor exact(const at::Tensor& values) { return values.to(at::kDouble); }

inline double relative_error(const at::Tensor& values, const at::Tensor& expected) {
  return ((values.cpu() - expected).abs().max() / expected.abs().max()).item<double>();
}

}  // namespace reelmark::test
