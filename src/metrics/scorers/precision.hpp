#pragma once

#include "metrics/ranking.hpp"
#include "metrics/scorers/means.hpp"

namespace reelmark::metrics {

struct RankedClass {
  std::vector<RankedPrediction> predictions;  // The best first.
  std::vector<std::size_t> truth;             // The video of each ground-truth instance.

  double positives(BootstrapWeights weights) const;
};

// As NumPy's ascending sort, reversed: of equal scores, the later comes first.
template <class Scored>
void rank_later_first(std::vector<Scored>& items) {
  std::ranges::stable_sort(items, {}, &Scored::score);
  std::ranges::reverse(items);
}

// Interpolated average precision at each threshold: each precision is raised to the best at any higher
// recall. Every kind of average precision is NaN for a class without positives.
Values interpolated_precisions(const RankedClass& ranked, std::size_t thresholds, BootstrapWeights weights);
// The mean of the precisions at the positives.
double plain_precision(const RankedClass& ranked, BootstrapWeights weights);
// Like plain_precision(), but equal scores are taken together, as in scikit-learn.
double grouped_precision(const RankedClass& ranked, BootstrapWeights weights);

double mean_of_defined(std::span<const double> values);

// The mean interpolated average precision, with a warning if the order of equal scores changes it.
Tally interpolated_tally(std::vector<RankedClass> classes, std::size_t thresholds, std::size_t videos);

}  // namespace reelmark::metrics
