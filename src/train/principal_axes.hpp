#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "dist/tensor_sum.hpp"

// The principal axes of features whose rows are spread over ranks. The constructors are collective.
namespace reelmark::train {

constexpr std::int64_t block_rows = 2048;  // Bounds the temporaries of a pass over all rows.

// The mean and the spread of the features on all ranks.
struct Moments {
  // `positions` gives each of this rank's rows a place among the `total`.
  Moments(const at::Tensor& features, std::span<const std::size_t> positions, std::size_t total,
          const TensorSum& sum);

  at::Tensor mean;  // [1, D]
  // Only the smaller of these two is defined.
  at::Tensor covariance;  // [D, D], in fp64.
  at::Tensor centred;     // [total, D]
};

// The features, centred, scaled and rotated onto their principal axes, with a last column of ones for the
// bias. There are no more axes than examples, since a head's weights never leave the examples' span.
struct Basis {
  Basis(const at::Tensor& features, const Moments& moments, bool standardise, const TensorSum& sum,
        const Group& group);

  at::Tensor axes;       // [D, axes], the scaling included.
  at::Tensor variances;  // [axes + 1]
  at::Tensor inputs;     // [rows, axes + 1]
};

}  // namespace reelmark::train
