#include "reelmark/metrics/paired.hpp"

#include <boost/math/special_functions/erf.hpp>
#include <map>
#include <numeric>

namespace reelmark {
namespace {

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// A jackknife over each class's videos. The halves' noise is independent, so it drops out of their product.
double pool_variance(const VideoEffects& effects, std::span<const int> labels) {
  struct Sums {
    double videos = 0;
    double even = 0;
    double odd = 0;
    double products = 0;
  };
  std::map<int, Sums> classes;
  for (std::size_t video = 0; video < labels.size(); ++video) {
    Sums& sums = classes[labels[video]];
    sums.videos += 1;
    sums.even += effects[0].at(video);
    sums.odd += effects[1].at(video);
    sums.products += effects[0][video] * effects[1][video];
  }
  double variance = 0;
  for (const auto& [label, sums] : classes)
    variance += (sums.products - sums.even * sums.odd / sums.videos) * (sums.videos - 1) / sums.videos;
  return std::max(0.0, variance);
}

}  // namespace

double Difference::half_width(std::size_t comparisons) const {
  return boost::math::erfc_inv(0.05 / static_cast<double>(comparisons)) * std::sqrt(2 * variance) + slack;
}

double sample_variance(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return values.size() > 1 ? squares / static_cast<double>(values.size() - 1) : 1;
}

Difference paired_videos(std::span<const double> changes, std::span<const double> weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  Difference difference;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const double share = weights[i] / total;
    difference.value += share * changes[i];
    difference.variance += std::pow(share * changes[i], 2);
    difference.slack += share * share;
  }
  return difference;
}

Difference paired_episodes(std::span<const double> changes, const VideoEffects& changed_effects,
                           std::span<const int> labels) {
  Difference difference = paired_videos(changes, std::vector(changes.size(), 1.0));
  difference.variance += pool_variance(changed_effects, labels);
  return difference;
}

}  // namespace reelmark
