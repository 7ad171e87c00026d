#pragma once

#include "dist/tensor_sum.hpp"
#include "nn/ops/matrices.hpp"

namespace reelmark::train {

constexpr std::int64_t block_rows = 2048;  // Bounds the temporaries of a pass over all rows.

// The mean and covariance of the features on all ranks. The constructor is collective.
struct Moments {
  Moments(const at::Tensor& features, std::size_t total, const TensorSum& sum);

  at::Tensor mean;        // [1, D]
  at::Tensor covariance;  // [D, D], in fp64.
};

// The features, centred, scaled and rotated onto their principal axes, with a last column of ones for the
// bias. The constructor is collective.
struct Basis {
  Basis(const at::Tensor& features, const Moments& moments, bool standardise, const TensorSum& sum,
        const Group& group);

  at::Tensor axes;       // [D, D], the scaling included.
  at::Tensor variances;  // [D + 1]
  at::Tensor inputs;     // [rows, D + 1]
};

}  // namespace reelmark::train
