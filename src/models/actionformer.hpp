#pragma once

#include "nn/weight_list.hpp"

namespace reelmark::models {

// ActionFormer: a pyramid of local attention over a video's features, in which every point names a class and
// gives its distances to the two ends of the event.
struct ActionFormer {
  static constexpr std::int64_t levels = 6;  // Each has half the points of the one before.
  static constexpr std::int64_t coarsest_stride = 1 << (levels - 1);
  static constexpr std::int64_t branches = 2 * (levels + 1);  // Residual branches, which training may drop.

  std::int64_t width = 256;
  std::int64_t heads = 4;

  // The points of the levels follow one another, from the finest.
  struct Output {
    at::Tensor logits;     // [batch, points, classes]
    at::Tensor distances;  // [batch, points, 2], in the level's strides.
    at::Tensor valid;      // [batch, points]
  };

  nn::WeightList weights(std::int64_t channels, std::int64_t classes) const;

  // `features` is [batch, length, channels], with a length that coarsest_stride divides, and `valid` is
  // [batch, length]. If `kept` [branches, batch] is defined, it scales each branch of each video.
  Output operator()(const nn::Context& context, const at::Tensor& features, const at::Tensor& valid,
                    const at::Tensor& kept = {}) const;
};

}  // namespace reelmark::models
