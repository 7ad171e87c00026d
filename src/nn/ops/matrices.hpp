#pragma once

#include <ATen/ATen.h>

#include "reelmark/core/matrix.hpp"

namespace reelmark::nn {

// On the CPU the result is a view of the matrix.
inline at::Tensor as_tensor(const Matrix& matrix, c10::Device device) {
  const std::array shape = {static_cast<std::int64_t>(matrix.rows),
                            static_cast<std::int64_t>(matrix.columns)};
  return at::from_blob(const_cast<float*>(matrix.values.data()), shape, at::kFloat).to(device);
}

inline Matrix as_matrix(const at::Tensor& tensor) {
  Matrix matrix(tensor.size(0), tensor.size(1));
  as_tensor(matrix, at::kCPU).copy_(tensor);
  return matrix;
}

}  // namespace reelmark::nn
