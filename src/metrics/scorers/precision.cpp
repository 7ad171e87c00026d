#include "metrics/scorers/precision.hpp"
#include <cmath>
#include <utility>

namespace reelmark {
namespace {

double mean_precision(const RankedClass& ranked, std::size_t thresholds, BootstrapWeights copies) {
  return mean_of_defined(envelope_precisions(ranked, thresholds, copies));
}

RankedClass with_ties_reversed(RankedClass ranked) {
  for (auto first = ranked.guesses.begin(); first != ranked.guesses.end();) {
    const auto last = std::find_if(first, ranked.guesses.end(),
                                   [&](const Guess& guess) { return guess.score != first->score; });
    std::reverse(first, last);
    first = last;
  }
  return ranked;
}

}  // namespace

double RankedClass::positives(BootstrapWeights copies) const {
  double count = 0;
  for (const std::size_t video : truth) count += copies[video];
  return count;
}

Values envelope_precisions(const RankedClass& ranked, std::size_t thresholds, BootstrapWeights copies) {
  Values precisions(thresholds, undefined);
  const double positives = ranked.positives(copies);
  if (positives == 0) return precisions;
  // Few guesses hit, so only those are visited for each threshold.
  struct Hit {
    double seen;
    int copies;
    std::uint32_t bits;
  };
  std::vector<Hit> hits;
  std::int64_t seen = 0;
  for (const Guess& guess : ranked.guesses) {
    seen += copies[guess.video];
    if (guess.hits != 0 && copies[guess.video] > 0)
      hits.push_back({.seen = static_cast<double>(seen), .copies = copies[guess.video], .bits = guess.hits});
  }
  for (std::size_t threshold = 0; threshold < thresholds; ++threshold) {
    const auto weight = [&](const Hit& hit) { return (hit.bits >> threshold & 1U) != 0 ? hit.copies : 0; };
    double found = 0;
    for (const Hit& hit : hits) found += weight(hit);
    double best = 0;
    double sum = 0;
    for (std::size_t i = hits.size(); i-- > 0;) {
      best = std::max(best, found / hits[i].seen);
      sum += weight(hits[i]) * best;
      found -= weight(hits[i]);
    }
    precisions[threshold] = sum / positives;
  }
  return precisions;
}

double plain_precision(const RankedClass& ranked, BootstrapWeights copies) {
  double seen = 0;
  double found = 0;
  double sum = 0;
  for (const Guess& guess : ranked.guesses) {
    if (guess.hits == 0) {
      seen += copies[guess.video];
      continue;
    }
    for (int copy = 0; copy < copies[guess.video]; ++copy) sum += ++found / ++seen;
  }
  return found > 0 ? sum / ranked.positives(copies) : undefined;
}

double grouped_precision(const RankedClass& ranked, BootstrapWeights copies) {
  const PrecisionSum sum = sum_grouped_precisions(ranked.guesses, copies);
  return sum.hits > 0 ? sum.precisions / ranked.positives(copies) : undefined;
}

double mean_of_defined(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : undefined;
}

Tally envelope_tally(std::vector<RankedClass> classes, std::size_t thresholds, std::size_t videos) {
  const std::vector<int> once = single_copies(videos);
  Values reversed;
  for (const RankedClass& ranked : classes)
    reversed.push_back(mean_precision(with_ties_reversed(ranked), thresholds, once));
  Tally tally{.measure = [classes = std::move(classes), thresholds](BootstrapWeights copies) {
    Values means;
    for (const RankedClass& ranked : classes) means.push_back(mean_precision(ranked, thresholds, copies));
    return Values{mean_of_defined(means)};
  }};
  constexpr double visible = 5e-5;  // In a percentage with two decimals.
  if (std::abs(mean_of_defined(reversed) - tally.measure(once)[0]) > visible) {
    tally.warnings.push_back(fmt::format(
        "some scores are equal, and the evaluator's order of those depends on NumPy's build; the later row "
        "ranks first here, and the reverse would make map {:.6f}",
        mean_of_defined(reversed)));
  }
  return tally;
}

}  // namespace reelmark
