#include "metrics/scorers/hota.hpp"
#include <cmath>
#include <numeric>
#include <span>

namespace reelmark::metrics {
namespace {

constexpr std::size_t none = std::numeric_limits<std::size_t>::max();
constexpr double far = std::numeric_limits<double>::infinity();

// The Hungarian method, for no more rows than columns. Each row is added along its cheapest augmenting path.
template <class Cost>
std::vector<std::size_t> row_of_each_column(const Cost& cost, std::size_t rows, std::size_t columns) {
  const std::size_t entry = columns;  // A spare column, which holds the row that is coming in.
  std::vector<std::size_t> owner(columns + 1, none);
  std::vector<std::size_t> previous(columns + 1);
  std::vector<double> row_price(rows);
  std::vector<double> column_price(columns + 1);
  for (std::size_t row = 0; row < rows; ++row) {
    std::vector<double> slack(columns + 1, far);
    std::vector<bool> reached(columns + 1);
    std::size_t at = entry;
    owner[entry] = row;
    while (owner[at] != none) {
      reached[at] = true;
      std::size_t nearest = none;
      for (std::size_t column = 0; column < columns; ++column) {
        if (reached[column]) continue;
        const double reduced = cost(owner[at], column) - row_price[owner[at]] - column_price[column];
        if (reduced < slack[column]) {
          slack[column] = reduced;
          previous[column] = at;
        }
        if (nearest == none || slack[column] < slack[nearest]) nearest = column;
      }
      const double step = slack[nearest];
      for (std::size_t column = 0; column <= columns; ++column) {
        if (reached[column]) {
          row_price[owner[column]] += step;
          column_price[column] -= step;
        } else {
          slack[column] -= step;
        }
      }
      at = nearest;
    }
    for (; at != entry; at = previous[at]) owner[at] = owner[previous[at]];
  }
  owner.pop_back();
  return owner;
}

// The (row, column) pairs, one to one, whose gains have the largest sum. `gains` is laid out row by row.
std::vector<std::pair<std::size_t, std::size_t>> best_assignment(std::span<const double> gains,
                                                                 std::size_t rows, std::size_t columns) {
  const bool turned = rows > columns;
  const auto cost = [&](std::size_t few, std::size_t many) {
    return -gains[turned ? many * columns + few : few * columns + many];
  };
  const std::vector<std::size_t> owners =
      row_of_each_column(cost, std::min(rows, columns), std::max(rows, columns));
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t many = 0; many < owners.size(); ++many) {
    if (owners[many] != none) pairs.emplace_back(turned ? many : owners[many], turned ? owners[many] : many);
  }
  return pairs;
}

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
