#pragma once

#include <array>
#include <span>
#include <vector>

// The difference between two models that were asked the same questions.
namespace reelmark {

// A variance that was estimated from few independent parts, so that its interval takes Student's t.
struct Spread {
  double variance = 0;
  double degrees = 1;  // Of freedom.
};

struct Difference {
  double value = 0;
  double variance = 0;          // If every video or episode were independent.
  std::vector<Spread> spreads;  // Allowing for those that are not. The widest interval holds.
  double slack = 0;             // Added to the interval, for scores that move in steps.

  // Of an interval that holds, with 95 % confidence, together with the others of `comparisons` (Bonferroni).
  double half_width(std::size_t comparisons) const;
};

// What makes test videos change together. Each may be left empty.
struct Dependence {
  std::vector<int> groups;  // Of each video. The clips of one recording have the same number.
  std::vector<int> labels;  // Of each video. Those of one class are judged by the same training videos.
  std::size_t training_videos = 0;
};

// Of a weighted mean over videos. For hits and misses this is McNemar's test with a continuity correction.
Difference paired_videos(std::span<const double> changes, std::span<const double> weights,
                         const Dependence& dependence = {});

// How far each video moves a mean over episodes, estimated apart from the even and from the odd ones.
using VideoEffects = std::array<std::vector<double>, 2>;

// The variance of that mean from the draw of the videos. `labels` and `groups` are the videos'.
Spread pool_spread(const VideoEffects& effects, std::span<const int> labels, std::span<const int> groups);

// Episodes reuse their videos, so more episodes cannot make up for few videos. `labels` and `groups` are the
// videos'.
Difference paired_episodes(std::span<const double> changes, const VideoEffects& changed_effects,
                           std::span<const int> labels, std::span<const int> groups);

double sample_variance(std::span<const double> values);

}  // namespace reelmark
