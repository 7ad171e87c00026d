#include "train/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "core/indices.hpp"
#include "metrics/ranking.hpp"

namespace reelmark::train {

Prediction predict(std::span<const float> scores, std::span<const float> probabilities, int label) {
  constexpr std::int64_t guesses = 5;
  Prediction prediction{.place = place_of(scores, label)};
  for (const std::size_t i : top_k(scores, guesses))
    prediction.top.push_back({.label = static_cast<int>(i), .probability = probabilities[i]});
  prediction.predicted = prediction.top[0].label;
  return prediction;
}

std::vector<std::size_t> top_k(std::span<const float> values, std::int64_t k) {
  std::vector<std::size_t> order = indices_below(values.size());
  k = std::min<std::int64_t>(k, std::ssize(order));
  std::ranges::partial_sort(order, order.begin() + k, {}, [&](std::size_t i) {
    return std::pair(std::isnan(values[i]) ? INFINITY : -values[i], i);
  });
  order.resize(k);
  return order;
}

}  // namespace reelmark::train
