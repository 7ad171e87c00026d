#include "metrics/scorers/precision.hpp"
#include <cmath>
#include <utility>

namespace reelmark::metrics {
namespace {

double mean_precision(const RankedClass& ranked, std::size_t thresholds, BootstrapWeights weights) {
  return mean_of_defined(interpolated_precisions(ranked, thresholds, weights));
}

RankedClass with_ties_reversed(RankedClass ranked) {
  for (auto first = ranked.predictions.begin(); first != ranked.predictions.end();) {
    const auto last = std::find_if(first, ranked.predictions.end(), [&](const RankedPrediction& prediction) {
      return prediction.score != first->score;
    });
    std::reverse(first, last);
    first = last;
  }
  return ranked;
}

}  // namespace

double RankedClass::positives(BootstrapWeights weights) const {
  double count = 0;
  for (const std::size_t video : truth) count += weights[video];
  return count;
}

Values interpolated_precisions(const RankedClass& ranked, std::size_t thresholds, BootstrapWeights weights) {
  Values precisions(thresholds, undefined);
  const double positives = ranked.positives(weights);
  if (positives == 0) return precisions;
  // True positives are rare, so only they are visited for each threshold.
  struct Hit {
    double seen;
    int weights;
    std::uint32_t bits;
  };
  std::vector<Hit> hits;
  std::int64_t seen = 0;
  for (const RankedPrediction& prediction : ranked.predictions) {
    seen += weights[prediction.video];
    if (prediction.hits != 0 && weights[prediction.video] > 0)
      hits.push_back(
          {.seen = static_cast<double>(seen), .weights = weights[prediction.video], .bits = prediction.hits});
  }
  for (std::size_t threshold = 0; threshold < thresholds; ++threshold) {
    const auto weight = [&](const Hit& hit) { return (hit.bits >> threshold & 1U) != 0 ? hit.weights : 0; };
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

double plain_precision(const RankedClass& ranked, BootstrapWeights weights) {
  double seen = 0;
  double found = 0;
  double sum = 0;
  for (const RankedPrediction& prediction : ranked.predictions) {
    if (prediction.hits == 0) {
      seen += weights[prediction.video];
      continue;
    }
    for (int copy = 0; copy < weights[prediction.video]; ++copy) sum += ++found / ++seen;
  }
  return found > 0 ? sum / ranked.positives(weights) : undefined;
}

double grouped_precision(const RankedClass& ranked, BootstrapWeights weights) {
  const PrecisionSum sum = sum_grouped_precisions(ranked.predictions, weights);
  return sum.hits > 0 ? sum.precisions / ranked.positives(weights) : undefined;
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

Tally interpolated_tally(std::vector<RankedClass> classes, std::size_t thresholds, std::size_t videos) {
  const std::vector<int> once = unit_weights(videos);
  Values reversed;
  for (const RankedClass& ranked : classes)
    reversed.push_back(mean_precision(with_ties_reversed(ranked), thresholds, once));
  Tally tally{.measure = [classes = std::move(classes), thresholds](BootstrapWeights weights) {
    Values means;
    for (const RankedClass& ranked : classes) means.push_back(mean_precision(ranked, thresholds, weights));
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

}  // namespace reelmark::metrics
