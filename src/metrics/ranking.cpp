#include "metrics/ranking.hpp"

#include <numeric>
#include <utility>

#include "core/random.hpp"
#include "metrics/paired.hpp"

namespace reelmark::metrics {
namespace {

double mean_precision(const std::vector<std::vector<RankedPrediction>>& classes,
                      std::span<const int> weights) {
  double total = 0;
  double counted = 0;
  for (const std::vector<RankedPrediction>& ranked : classes) {
    const PrecisionSum sum = sum_grouped_precisions(ranked, weights);
    if (sum.hits == 0) continue;
    total += sum.precisions / sum.hits;
    ++counted;
  }
  return counted > 0 ? total / counted : 0;
}

std::vector<std::vector<RankedPrediction>> ranked_classes(const Matrix& scores, const Matrix& truth) {
  std::vector<std::vector<RankedPrediction>> classes(scores.columns);
  for (std::size_t label = 0; label < classes.size(); ++label) {
    for (std::uint32_t video = 0; video < scores.rows; ++video)
      classes[label].push_back(
          {.score = scores.row(video)[label], .video = video, .hits = truth.row(video)[label] > 0 ? 1U : 0U});
    std::ranges::sort(classes[label], std::greater{}, &RankedPrediction::score);
  }
  return classes;
}

}  // namespace

std::vector<int> bootstrap_weights(std::size_t videos, std::size_t sample) {
  RandomStream random(0, "resample", sample);
  std::vector<int> weights(videos);
  for (std::size_t draw = 0; draw < videos; ++draw) ++weights[random.below(videos)];
  return weights;
}

PrecisionSum sum_grouped_precisions(std::span<const RankedPrediction> predictions,
                                    std::span<const int> weights) {
  PrecisionSum sum;
  double seen = 0;
  double credited = 0;
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    seen += weights[predictions[i].video];
    if (predictions[i].hits != 0) sum.hits += weights[predictions[i].video];
    if (sum.hits == credited ||
        (i + 1 < predictions.size() && predictions[i + 1].score == predictions[i].score))
      continue;
    sum.precisions += (sum.hits - std::exchange(credited, sum.hits)) * sum.hits / seen;
  }
  return sum;
}

double mean_average_precision(const Matrix& scores, const Matrix& truth) {
  return mean_precision(ranked_classes(scores, truth), std::vector(scores.rows, 1));
}

std::vector<double> resampled_maps(const Matrix& scores, const Matrix& truth) {
  const std::vector<std::vector<RankedPrediction>> classes = ranked_classes(scores, truth);
  std::vector<double> maps(bootstrap_samples);
  for (std::size_t i = 0; i < maps.size(); ++i)
    maps[i] = mean_precision(classes, bootstrap_weights(scores.rows, i));
  return maps;
}

// Bootstrap samples contain ties, which bias average precision upwards, so only their variance is used.
Metric multi_label_map(const Matrix& scores, const Matrix& truth) {
  const double value = mean_average_precision(scores, truth);
  const Interval interval = normal_interval("", value, sample_variance(resampled_maps(scores, truth)));
  return {.name = "map", .value = value, .low = interval.low, .high = interval.high};
}

// Only the matches are sorted. Each of the many others is placed among them.
Ranking rank_gallery(std::span<const float> scores, std::span<const int> labels, int label) {
  using Key = std::pair<float, std::size_t>;
  std::vector<Key> matches;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (labels[i] == label) matches.emplace_back(-scores[i], i);
  }
  if (matches.empty()) return {};
  std::ranges::sort(matches);
  std::vector<int> others_before(matches.size() + 1);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (labels[i] != label)
      ++others_before[std::ranges::lower_bound(matches, Key(-scores[i], i)) - matches.begin()];
  }
  double precisions = 0;
  double others = 0;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    others += others_before[i];
    precisions += 1 / (1 + others / static_cast<double>(i + 1));
  }
  return {.first_match = others_before[0],
          .average_precision = precisions / static_cast<double>(matches.size())};
}

Metric mean_metric(std::string name, std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const Interval interval = normal_interval("", mean, squares / (count * count));
  return {.name = std::move(name), .value = mean, .low = interval.low, .high = interval.high};
}

int place_of(std::span<const float> scores, int label) {
  int place = 0;
  for (std::size_t other = 0; other < scores.size(); ++other) {
    const bool behind =
        std::cmp_less(other, label) ? scores[other] < scores[label] : scores[other] <= scores[label];
    place += std::cmp_not_equal(other, label) && !behind ? 1 : 0;
  }
  return place;
}

}  // namespace reelmark::metrics
