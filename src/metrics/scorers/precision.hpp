#pragma once

#include "metrics/scorers/means.hpp"
#include "metrics/ranking.hpp"

namespace reelmark {

struct RankedClass {
  std::vector<Guess> guesses;      // The best first.
  std::vector<std::size_t> truth;  // The video of each thing that there is to find.

  double positives(BootstrapWeights copies) const;
};

// As NumPy's ascending sort, reversed: of equal scores, the later comes first.
template <class Scored>
void rank_later_first(std::vector<Scored>& items) {
  std::ranges::stable_sort(items, {}, &Scored::score);
  std::ranges::reverse(items);
}

// Average precision at each threshold, each precision raised to the best at any higher recall. These three
// are undefined for a class without positives.
Values envelope_precisions(const RankedClass& ranked, std::size_t thresholds, BootstrapWeights copies);
// The mean of the precisions at the positives.
double plain_precision(const RankedClass& ranked, BootstrapWeights copies);
// The same, but equal scores are taken together, as scikit-learn takes them.
double grouped_precision(const RankedClass& ranked, BootstrapWeights copies);

double mean_of_defined(std::span<const double> values);

// The mean envelope precision, and a warning if the order of equal scores shows in it.
Tally envelope_tally(std::vector<RankedClass> classes, std::size_t thresholds, std::size_t videos);

}  // namespace reelmark
