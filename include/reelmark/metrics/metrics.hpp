#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::metrics {

struct Interval {
  std::string name;
  double low = 0;
  double high = 0;
};

// A fraction with its customary 95 % interval, and any others.
struct Metric {
  std::string name;
  double value = 0;
  double low = 0;
  double high = 0;
  std::vector<Interval> intervals;
  bool higher_is_better = true;
};

// `accuracy`, `top5` and `mean_per_class`, with Wilson intervals. `places[i]` is where video i's true
// class stands in the ranking, from 0. Classes with no video are left out of the mean.
std::vector<Metric> classification_metrics(std::span<const int> labels, std::span<const int> places);

// The mean of the episodes' accuracies, with an interval of 1.96 population standard deviations over the
// square root of their number.
Metric episode_accuracy(std::span<const std::int32_t> correct, std::int64_t queries_per_episode);
Metric episode_accuracy(std::span<const std::int32_t> correct, std::span<const std::int32_t> queries);
// The variance of that mean, from the draw of the episodes.
double episode_variance(std::span<const std::int32_t> correct, std::span<const std::int32_t> queries);

// A rate with its Wilson interval.
Metric rate_metric(std::string name, std::size_t hits, std::size_t trials);

// The value plus or minus 1.96 standard deviations, clipped to 0..1.
Interval normal_interval(std::string name, double value, double variance);

}  // namespace reelmark::metrics
