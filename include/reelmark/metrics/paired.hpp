#pragma once

#include <array>
#include <span>
#include <vector>

// The difference between two models that were asked the same questions.
namespace reelmark {

struct Difference {
  double value = 0;
  double variance = 0;
  double slack = 0;  // Added to the interval, for scores that move in steps.

  // Of an interval that holds, with 95 % confidence, together with the others of `comparisons` (Bonferroni).
  double half_width(std::size_t comparisons) const;
};

// Of a weighted mean over videos. For hits and misses this is McNemar's test with a continuity correction.
Difference paired_videos(std::span<const double> changes, std::span<const double> weights);

// How far each video moves a mean over episodes, estimated apart from the even and from the odd ones.
using VideoEffects = std::array<std::vector<double>, 2>;

// Episodes reuse their videos, so more episodes cannot make up for few videos. `labels` are the videos'.
Difference paired_episodes(std::span<const double> changes, const VideoEffects& changed_effects,
                           std::span<const int> labels);

double sample_variance(std::span<const double> values);

}  // namespace reelmark
