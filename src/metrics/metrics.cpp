#include "reelmark/metrics/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace reelmark::metrics {
namespace {

constexpr double z95 = 1.96;  // As the papers round it.

Metric with_wilson_interval(std::string name, double rate, double trials) {
  const double weight = z95 * z95 / trials;
  const double centre = (rate + weight / 2) / (1 + weight);
  const double half = z95 * std::sqrt((rate * (1 - rate) + weight / 4) / trials) / (1 + weight);
  return {.name = std::move(name),
          .value = rate,
          .low = std::clamp(centre - half, 0.0, rate),
          .high = std::clamp(centre + half, rate, 1.0)};
}

// Counts are added before they are divided.
double mean_accuracy(std::span<const std::int32_t> correct, std::span<const std::int32_t> queries) {
  std::map<std::int32_t, std::int64_t> hits_by_size;
  for (std::size_t i = 0; i < correct.size(); ++i) hits_by_size[queries[i]] += correct[i];
  double mean = 0;
  for (const auto& [size, hits] : hits_by_size)
    mean += static_cast<double>(hits) / (static_cast<double>(correct.size()) * size);
  return mean;
}

}  // namespace

std::vector<Metric> classification_metrics(std::span<const int> labels, std::span<const int> places) {
  struct Tally {
    double hits = 0;
    double videos = 0;
  };
  std::map<int, Tally> by_class;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    by_class[labels[i]].hits += places[i] == 0 ? 1 : 0;
    by_class[labels[i]].videos += 1;
  }
  double recalls = 0;
  double inverse_sizes = 0;
  for (const auto& [label, tally] : by_class) {
    recalls += tally.hits / tally.videos;
    inverse_sizes += 1 / tally.videos;
  }
  const auto classes = static_cast<double>(by_class.size());
  const auto videos = static_cast<double>(labels.size());
  const auto within = [&](int top) {
    return static_cast<double>(std::ranges::count_if(places, [&](int place) { return place < top; })) /
           videos;
  };
  // A mean over classes is as noisy as a plain rate over classes^2 / sum(1 / size) videos.
  return {with_wilson_interval("accuracy", within(1), videos),
          with_wilson_interval("top5", within(5), videos),
          with_wilson_interval("mean_per_class", recalls / classes, classes * classes / inverse_sizes)};
}

Metric rate_metric(std::string name, std::size_t hits, std::size_t trials) {
  const auto count = static_cast<double>(trials);
  return with_wilson_interval(std::move(name), static_cast<double>(hits) / count, count);
}

Interval normal_interval(std::string name, double value, double variance) {
  const double half = z95 * std::sqrt(variance);
  return {.name = std::move(name), .low = std::max(0.0, value - half), .high = std::min(1.0, value + half)};
}

double episode_variance(std::span<const std::int32_t> correct, std::span<const std::int32_t> queries) {
  const double mean = mean_accuracy(correct, queries);
  double squares = 0;
  for (std::size_t i = 0; i < correct.size(); ++i)
    squares += std::pow(static_cast<double>(correct[i]) / queries[i] - mean, 2);
  return squares / std::pow(correct.size(), 2);
}

Metric episode_accuracy(std::span<const std::int32_t> correct, std::span<const std::int32_t> queries) {
  const double mean = mean_accuracy(correct, queries);
  const Interval interval = normal_interval("", mean, episode_variance(correct, queries));
  return {.name = "accuracy", .value = mean, .low = interval.low, .high = interval.high};
}

Metric episode_accuracy(std::span<const std::int32_t> correct, std::int64_t queries_per_episode) {
  return episode_accuracy(correct,
                          std::vector(correct.size(), static_cast<std::int32_t>(queries_per_episode)));
}

}  // namespace reelmark::metrics
