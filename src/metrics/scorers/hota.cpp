#include "metrics/scorers/hota.hpp"
#include <cmath>
#include <limits>
#include <numeric>
#include "metrics/scorers/assignment.hpp"
#include "metrics/scorers/overlap.hpp"

namespace reelmark::metrics {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// A number for each pair of a true and a predicted track, row by row.
using Pairs = std::vector<double>;

std::vector<int> lengths_of(const std::vector<BoxesByFrame>& tracks) {
  std::vector<int> lengths;
  for (const BoxesByFrame& track : tracks)
    lengths.push_back(static_cast<int>(std::ranges::count_if(track, &std::optional<Box>::has_value)));
  return lengths;
}

// An absent box overlaps nothing, so it takes no part in any sum or match.
Pairs overlaps_in(std::size_t frame, const std::vector<BoxesByFrame>& truth,
                  const std::vector<BoxesByFrame>& predicted) {
  Pairs overlaps;
  overlaps.reserve(truth.size() * predicted.size());
  for (const BoxesByFrame& row : truth) {
    for (const BoxesByFrame& column : predicted)
      overlaps.push_back(row[frame] && column[frame] ? box_overlap(*row[frame], *column[frame]) : 0);
  }
  return overlaps;
}

// Adds each IoU, normalised by the sum of all IoUs of its two boxes.
void add_soft_matches(const Pairs& overlaps, std::size_t columns, Pairs& matches) {
  std::vector<double> row_sums(overlaps.size() / columns);
  std::vector<double> column_sums(columns);
  for (std::size_t pair = 0; pair < overlaps.size(); ++pair) {
    row_sums[pair / columns] += overlaps[pair];
    column_sums[pair % columns] += overlaps[pair];
  }
  for (std::size_t pair = 0; pair < overlaps.size(); ++pair) {
    const double all = row_sums[pair / columns] + column_sums[pair % columns] - overlaps[pair];
    if (all > epsilon) matches[pair] += overlaps[pair] / all;
  }
}

// For each pair of tracks, its IoU in each frame in which it is matched. `lengths` has the sum of each pair's
// two lengths.
std::vector<std::vector<double>> assigned_overlaps(const std::vector<BoxesByFrame>& truth,
                                                   const std::vector<BoxesByFrame>& predicted,
                                                   const Pairs& lengths) {
  std::vector<std::vector<double>> assigned(lengths.size());
  if (lengths.empty()) return assigned;
  const std::size_t columns = predicted.size();
  std::vector<Pairs> frames;
  Pairs matches(lengths.size());
  for (std::size_t frame = 0; frame < truth[0].size(); ++frame)
    add_soft_matches(frames.emplace_back(overlaps_in(frame, truth, predicted)), columns, matches);
  Pairs gains(lengths.size());
  for (const Pairs& overlaps : frames) {
    for (std::size_t pair = 0; pair < gains.size(); ++pair)
      gains[pair] = overlaps[pair] > 0 ? matches[pair] / (lengths[pair] - matches[pair]) * overlaps[pair] : 0;
    for (const auto& [row, column] : best_assignment(gains, truth.size(), columns))
      assigned[row * columns + column].push_back(overlaps[row * columns + column]);
  }
  return assigned;
}

}  // namespace

HotaCurve hota_curve(const std::vector<BoxesByFrame>& truth, const std::vector<BoxesByFrame>& predicted) {
  const std::vector<int> true_lengths = lengths_of(truth);
  const std::vector<int> predicted_lengths = lengths_of(predicted);
  Pairs lengths;
  for (const int row : true_lengths) {
    for (const int column : predicted_lengths) lengths.push_back(row + column);
  }
  const auto assigned = assigned_overlaps(truth, predicted, lengths);
  HotaCurve curve;
  for (std::size_t i = 0; i < curve.size(); ++i) {
    Hota& at = curve[i];
    at.threshold = 0.05 + 0.05 * static_cast<double>(i);
    double overlap_sum = 0;
    for (std::size_t pair = 0; pair < assigned.size(); ++pair) {
      int hits = 0;
      for (const double overlap : assigned[pair]) {
        if (overlap < at.threshold - epsilon) continue;
        ++hits;
        overlap_sum += overlap;
      }
      at.hits += hits;
      at.association += hits * (hits / std::max(1.0, lengths[pair] - hits));
    }
    at.misses = std::accumulate(true_lengths.begin(), true_lengths.end(), -at.hits);
    at.false_boxes = std::accumulate(predicted_lengths.begin(), predicted_lengths.end(), -at.hits);
    if (at.hits == 0) continue;
    at.association /= at.hits;
    at.detection = static_cast<double>(at.hits) / (at.hits + at.misses + at.false_boxes);
    at.localisation = overlap_sum / at.hits;
    at.hota = std::sqrt(at.detection * at.association);
  }
  return curve;
}

}  // namespace reelmark::metrics
