#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::train {

// How a classifier did on one example.
struct Prediction {
  struct Guess {
    int label = 0;
    float probability = 0;
  };

  int predicted = 0;
  int place = 0;           // The true class's rank, from 0. Equal scores rank by class number.
  std::vector<Guess> top;  // The five likeliest classes, in that same order.
};

// The classes are ranked by `scores`, such as logits, which still differ where probabilities round to 0.
Prediction predict(std::span<const float> scores, std::span<const float> probabilities, int label);
inline Prediction predict(std::span<const float> probabilities, int label) {
  return predict(probabilities, probabilities, label);
}

// The indices of the `k` largest values, largest first. Of equal values the first wins, and NaN comes last.
std::vector<std::size_t> top_k(std::span<const float> values, std::int64_t k);

}  // namespace reelmark::train
