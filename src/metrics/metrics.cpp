#include "reelmark/metrics/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "metrics/clustered.hpp"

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

// How many times larger the variance of a top-k rate is than for independent videos, and at least 1.
double design_effect(std::span<const int> places, std::span<const int> groups, int top) {
  const auto videos = static_cast<double>(places.size());
  const double rate =
      static_cast<double>(std::ranges::count_if(places, [&](int place) { return place < top; })) / videos;
  std::map<int, std::pair<double, double>> residuals_and_sizes;
  for (std::size_t i = 0; i < places.size(); ++i) {
    residuals_and_sizes[groups[i]].first += (places[i] < top ? 1 : 0) - rate;
    residuals_and_sizes[groups[i]].second += 1;
  }
  if (residuals_and_sizes.size() == places.size()) return 1;
  double between = 0;
  double largest = 0;  // If each recording's clips were all right or all wrong.
  for (const auto& [group, sums] : residuals_and_sizes) {
    between += sums.first * sums.first;
    largest += sums.second * sums.second / videos;
  }
  // With a perfect score or a single recording, the data cannot show how alike the clips are.
  const auto count = static_cast<double>(residuals_and_sizes.size());
  if (rate == 0 || rate == 1 || count == 1) return largest;
  return std::clamp(between * count / (count - 1) / (videos * rate * (1 - rate)), 1.0, largest);
}

}  // namespace

std::vector<Metric> classification_metrics(std::span<const int> labels, std::span<const int> places) {
  std::vector<int> groups(labels.size());
  std::iota(groups.begin(), groups.end(), 0);
  return clustered_classification_metrics(labels, places, groups);
}

std::vector<Metric> clustered_classification_metrics(std::span<const int> labels, std::span<const int> places,
                                                     std::span<const int> groups) {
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
  const double effect = design_effect(places, groups, 1);
  // A mean over classes is as noisy as a plain rate over classes^2 / sum(1 / size) videos.
  return {
      with_wilson_interval("accuracy", within(1), videos / effect),
      with_wilson_interval("top5", within(5), videos / design_effect(places, groups, 5)),
      with_wilson_interval("mean_per_class", recalls / classes, classes * classes / inverse_sizes / effect)};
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
