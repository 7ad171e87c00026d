#pragma once

#include "nn/weight_list.hpp"

namespace reelmark::models {

// TRX's temporal cross-transformers, under the authors' names.
struct Trx {
  std::vector<std::int64_t> tuple_sizes = {2, 3};
  std::int64_t width = 1152;

  nn::WeightList weights(std::int64_t feature_width) const;
  // How many tuples of each size a video has. Throws InputError if there are none, or too many.
  std::vector<std::int64_t> tuple_counts(std::int64_t frames) const;

  // From `frames` [videos, T, D] to each tuple's key and value, [videos, tuples of all sizes, 2 width].
  // With a generator it drops out as in training.
  at::Tensor tuples(const nn::Context& context, const at::Tensor& frames,
                    const std::optional<at::Generator>& dropout = {}) const;
  // From `queries` [episodes, Q, ...] and `supports` [episodes, ways, shots, ...] to [episodes, Q, ways].
  at::Tensor logits(const at::Tensor& queries, const at::Tensor& supports, std::int64_t frames) const;
};

}  // namespace reelmark::models
