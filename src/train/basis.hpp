#pragma once

#include "dist/tensor_sum.hpp"
#include "nn/ops/matrices.hpp"

namespace reelmark {

constexpr std::int64_t block_rows = 2048;  // Bounds the temporaries of a pass over all rows.

// Of the rows of all ranks.
struct Moments {
  // Collective.
  Moments(const at::Tensor& features, std::size_t total, const TensorSum& sum);

  at::Tensor mean;        // [1, D]
  at::Tensor covariance;  // [D, D], in fp64.
};

// Features, centred, scaled, and turned onto their principal axes. A last one, always 1, is for the bias.
struct Basis {
  // Collective.
  Basis(const at::Tensor& features, const Moments& moments, bool standardise, const TensorSum& sum,
        const Group& group);

  at::Tensor axes;       // [D, D], the scaling included.
  at::Tensor variances;  // [D + 1]
  at::Tensor inputs;     // [rows, D + 1]
};

}  // namespace reelmark
