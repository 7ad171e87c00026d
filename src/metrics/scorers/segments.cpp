#include "metrics/scorers/segments.hpp"
#include <cmath>

namespace reelmark::metrics {
namespace {

constexpr std::array<std::size_t, 2> recall_depths = {1, 5};

struct Target {
  Segment when;
  std::uint32_t taken = 0;  // A bit for each threshold, as in `recalled`.
  std::array<std::uint32_t, recall_depths.size()> recalled{};
};

// One class in one video.
struct Targets {
  std::vector<Target> targets;
  std::size_t predictions = 0;
};

double overlap(const Segment& prediction, const Segment& truth) {
  const double shared =
      std::max(0.0, std::min(prediction.end, truth.end) - std::max(prediction.start, truth.start));
  const double either = (truth.end - truth.start) + (prediction.end - prediction.start) - shared;
  return either == 0 ? undefined : shared / either;
}

// At each threshold, the prediction matches the unmatched target that it overlaps most. The later target wins
// a tie.
std::uint32_t match_segment(const Segment& prediction, Targets& video, const Values& thresholds,
                            Defects& defects) {
  std::vector<Target>& targets = video.targets;
  Values overlaps;
  for (Target& target : targets) {
    double share = overlap(prediction, target.when);
    for (std::size_t i = 0; i < thresholds.size() && share >= thresholds[i]; ++i) {
      for (std::size_t depth = 0; depth < recall_depths.size(); ++depth) {
        if (video.predictions < recall_depths[depth] * targets.size()) target.recalled[depth] |= 1U << i;
      }
    }
    if (std::isnan(share))
      share = defects.corrected("zero_length") ? 0 : std::numeric_limits<double>::infinity();
    overlaps.push_back(share);
  }
  ++video.predictions;
  std::uint32_t hits = 0;
  for (std::size_t i = 0; i < thresholds.size(); ++i) {
    Target* best = nullptr;
    double best_overlap = thresholds[i];
    for (std::size_t j = 0; j < targets.size(); ++j) {
      if (overlaps[j] < best_overlap || (targets[j].taken >> i & 1U) != 0) continue;
      best = &targets[j];
      best_overlap = overlaps[j];
    }
    if (best == nullptr) continue;
    best->taken |= 1U << i;
    hits |= 1U << i;
  }
  return hits;
}

double recall(const std::map<std::size_t, Targets>& videos, std::size_t depth, std::size_t threshold) {
  double recalled = 0;
  double all = 0;
  for (const auto& [index, video] : videos) {
    for (const Target& target : video.targets) {
      recalled += target.recalled[depth] >> threshold & 1U;
      ++all;
    }
  }
  return recalled / all;
}

}  // namespace

Tally tally_segments(const std::vector<std::vector<Event>>& truth, std::vector<SegmentClass> classes,
                     const Values& thresholds, Defects& defects) {
  std::vector<RankedClass> rankings(classes.size());
  std::vector<std::map<std::size_t, Targets>> targets(classes.size());
  for (std::size_t video = 0; video < truth.size(); ++video) {
    for (const Event& event : truth[video]) {
      rankings[event.label].truth.push_back(video);
      targets[event.label][video].targets.push_back({.when = event.when});
    }
  }
  Names names;
  Names columns;
  for (const double threshold : thresholds) {
    names.push_back(fmt::format("{:.2g}", threshold));
    columns.push_back("at_" + names.back());
  }
  const std::vector<int> once = unit_weights(truth.size());
  Breakdown by_threshold({"recall_1x", "recall_5x"}, names);
  Json by_class = Json::array();
  for (std::size_t label = 0; label < classes.size(); ++label) {
    if (targets[label].empty()) continue;
    rank_later_first(classes[label].detections);
    for (const auto& [score, video, when] : classes[label].detections) {
      const auto found = targets[label].find(video);
      const std::uint32_t hits =
          found == targets[label].end() ? 0 : match_segment(when, found->second, thresholds, defects);
      rankings[label].predictions.push_back(
          {.score = score, .video = static_cast<std::uint32_t>(video), .hits = hits});
    }
    Values precisions = interpolated_precisions(rankings[label], thresholds.size(), once);
    for (std::size_t i = 0; i < thresholds.size(); ++i)
      by_threshold.add(names[i],
                       Values{precisions[i], recall(targets[label], 0, i), recall(targets[label], 1, i)});
    precisions.insert(precisions.begin(), mean_of_defined(precisions));
    by_class.push_back(breakdown_row(classes[label].name, columns, precisions));
    by_class.back()["count"] = rankings[label].truth.size();
    if (classes[label].id) by_class.back()["id"] = *classes[label].id;
  }
  Tally tally = interpolated_tally(std::move(rankings), thresholds.size(), truth.size());
  tally.breakdowns = {{"threshold", by_threshold.rows()}, {"class", std::move(by_class)}};
  return tally;
}

Defect zero_length_defect() {
  return {.name = "zero_length", .effect = "matches any two segments of no length, wherever they lie"};
}

}  // namespace reelmark::metrics
