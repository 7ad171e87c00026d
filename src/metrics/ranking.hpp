#pragma once

#include <cstdint>

#include "reelmark/core/matrix.hpp"
#include "reelmark/metrics/metrics.hpp"

namespace reelmark::metrics {

constexpr std::size_t bootstrap_samples = 200;
// How often each video occurs in one bootstrap sample. It depends on nothing else, so that models can be
// paired.
std::vector<int> bootstrap_weights(std::size_t videos, std::size_t sample);

struct RankedPrediction {
  double score = 0;
  std::uint32_t video = 0;
  std::uint32_t hits = 0;  // A bit for each threshold at which it is a true positive.
};

struct PrecisionSum {
  double precisions = 0;
  double hits = 0;
};

// Sums the precision at each true positive. The predictions must be sorted best first. Equal scores are taken
// together, as in scikit-learn. Video i counts weights[i] times.
PrecisionSum sum_grouped_precisions(std::span<const RankedPrediction> predictions,
                                    std::span<const int> weights);

// `map` as SlowFast has it for Charades: scikit-learn's average precision, which takes equal scores together,
// over the classes that have a positive. Both are [videos, classes]. The interval is from resampled videos.
Metric multi_label_map(const Matrix& scores, const Matrix& truth);

double mean_average_precision(const Matrix& scores, const Matrix& truth);
// The mAP of each bootstrap sample of the videos. The samples are the same for any scores.
std::vector<double> resampled_maps(const Matrix& scores, const Matrix& truth);

// How one query ranks a gallery. Equal scores rank in the gallery's order.
struct Ranking {
  int first_match = -1;  // From 0, or -1 if nothing is of its class.
  double average_precision = 0;
};

Ranking rank_gallery(std::span<const float> scores, std::span<const int> labels, int label);

// The mean of fractions, within 1.96 standard errors.
Metric mean_metric(std::string name, std::span<const double> values);

// Where the true class stands among the scores, from 0. Equal scores rank by class number, and NaN is wrong.
int place_of(std::span<const float> scores, int label);

}  // namespace reelmark::metrics
