#include "metrics/paired.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <map>
#include <numeric>
#include <set>

namespace reelmark::metrics {
namespace {

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// The cluster-robust variance of a mean, from each video's weighted distance to it.
VarianceEstimate clustered(std::span<const double> residuals, std::span<const int> clusters) {
  std::map<int, double> sums;
  for (std::size_t video = 0; video < clusters.size(); ++video) sums[clusters[video]] += residuals[video];
  if (sums.size() < 2 || sums.size() == residuals.size()) return {};
  const auto count = static_cast<double>(sums.size());
  VarianceEstimate estimate{.degrees = count - 1};
  for (const auto& [cluster, sum] : sums) estimate.variance += sum * sum * count / (count - 1);
  return estimate;
}

double margin(const VarianceEstimate& estimate, std::size_t comparisons) {
  const double tail = 0.025 / static_cast<double>(comparisons);
  return quantile(complement(boost::math::students_t(estimate.degrees), tail)) * std::sqrt(estimate.variance);
}

}  // namespace

double Difference::half_width(std::size_t comparisons) const {
  double half = margin({.variance = variance, .degrees = INFINITY}, comparisons);
  for (const VarianceEstimate& estimate : estimates) half = std::max(half, margin(estimate, comparisons));
  return half + slack;
}

double sample_variance(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return values.size() > 1 ? squares / static_cast<double>(values.size() - 1) : 1;
}

Difference paired_videos(std::span<const double> changes, std::span<const double> weights,
                         const Dependence& dependence) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  Difference difference;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const double share = weights[i] / total;
    difference.value += share * changes[i];
    difference.variance += std::pow(share * changes[i], 2);
    difference.slack += share * share;
  }
  std::vector<double> residuals;
  for (std::size_t i = 0; i < changes.size(); ++i)
    residuals.push_back(weights[i] / total * (changes[i] - difference.value));
  const VarianceEstimate of_groups = clustered(residuals, dependence.groups);
  difference.estimates.push_back(of_groups);
  if (dependence.training_videos == 0) return difference;

  // The sampling of the training set shows as variance between classes, but so do true differences. It adds
  // no more variance than a test set of the same size would, and this cap keeps the interval narrow when
  // classes are few.
  const double ratio = static_cast<double>(changes.size()) / static_cast<double>(dependence.training_videos);
  const VarianceEstimate cap = {.variance = std::max(difference.variance, of_groups.variance) * (1 + ratio),
                                .degrees = INFINITY};
  difference.estimates.push_back(
      std::ranges::min(clustered(residuals, dependence.labels), cap, {},
                       [](const VarianceEstimate& estimate) { return margin(estimate, 1); }));
  return difference;
}

// A jackknife that leaves out one group of a class at a time. The noise of the even and of the odd episodes
// is independent, so it drops out of their product.
VarianceEstimate pool_variance(const VideoEffects& effects, std::span<const int> labels,
                               std::span<const int> groups) {
  using Halves = std::array<double, 2>;
  struct Class {
    double videos = 0;
    Halves sums{};
    std::set<int> groups;
  };
  std::map<int, Class> classes;
  for (std::size_t video = 0; video < labels.size(); ++video) {
    Class& own = classes[labels[video]];
    own.videos += 1;
    own.groups.insert(groups[video]);
    for (const std::size_t half : {0, 1}) own.sums.at(half) += effects.at(half).at(video);
  }
  std::map<int, Halves> residuals;
  for (std::size_t video = 0; video < labels.size(); ++video) {
    const Class& own = classes[labels[video]];
    const auto count = static_cast<double>(own.groups.size());
    if (count == 1) continue;
    const double scale = std::sqrt(count / (count - 1)) * (own.videos - 1) / own.videos;
    for (const std::size_t half : {0, 1})
      residuals[groups[video]].at(half) += scale * (effects.at(half)[video] - own.sums.at(half) / own.videos);
  }
  if (residuals.empty()) return {};

  // A few groups often carry most of the variance, so Satterthwaite's rule gives the effective degrees of
  // freedom.
  double variance = 0;
  double squares = 0;
  for (const auto& [group, halves] : residuals) {
    variance += halves[0] * halves[1];
    squares += std::pow(halves[0] * halves[1], 2);
  }
  double free_groups = 0;
  for (const auto& [label, own] : classes) free_groups += static_cast<double>(own.groups.size() - 1);
  if (variance <= 0) return {};
  const double max_degrees = std::min(free_groups, static_cast<double>(residuals.size() - 1));
  return {.variance = variance, .degrees = std::clamp(3 * variance * variance / squares, 1.0, max_degrees)};
}

Difference paired_episodes(std::span<const double> changes, const VideoEffects& changed_effects,
                           std::span<const int> labels, std::span<const int> groups) {
  Difference difference = paired_videos(changes, std::vector(changes.size(), 1.0));
  std::vector<int> apart(labels.size());
  std::iota(apart.begin(), apart.end(), 0);
  for (const std::span<const int> grouping : {std::span<const int>(apart), groups}) {
    if (grouping.empty()) continue;
    const VarianceEstimate pool = pool_variance(changed_effects, labels, grouping);
    if (pool.variance == 0) continue;
    // The variance from the draw of the episodes is known almost exactly, which adds degrees of freedom.
    const double variance = difference.variance + pool.variance;
    difference.estimates.push_back(
        {.variance = variance, .degrees = pool.degrees * std::pow(variance / pool.variance, 2)});
  }
  return difference;
}

}  // namespace reelmark::metrics
