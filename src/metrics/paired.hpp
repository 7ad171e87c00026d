#pragma once

#include <array>
#include <span>
#include <vector>

#include "reelmark/core/layers.hpp"

// The difference between two models that were asked the same questions.
namespace reelmark::metrics {

// A variance and its degrees of freedom, for an interval from Student's t.
struct VarianceEstimate {
  double variance = 0;
  double degrees = 1;  // Degrees of freedom.
};

struct Difference {
  double value = 0;
  double variance = 0;                      // If every video or episode were independent.
  std::vector<VarianceEstimate> estimates;  // These allow for dependence. The widest interval is used.
  double slack = 0;                         // A continuity correction, which is added to the half-width.

  // The half-width of a 95 % interval, with the Bonferroni correction for `comparisons` intervals.
  double half_width(std::size_t comparisons) const;
};

// The sources of correlation between test videos. Each may be left empty.
struct Dependence {
  std::vector<int> groups;  // For each video. The clips of one recording have the same number.
  std::vector<int> labels;  // For each video. Videos of one class depend on the same training videos.
  std::size_t training_videos = 0;
};

// The difference in a weighted mean over videos. For hits and misses this is McNemar's test with a continuity
// correction.
Difference paired_videos(std::span<const double> changes, std::span<const double> weights,
                         const Dependence& dependence = {});

// Each video's effect on a mean over episodes, estimated separately from the even and the odd episodes.
using VideoEffects = std::array<std::vector<double>, 2>;

// The variance of a mean over episodes that comes from the sampling of the videos. `labels` and `groups` have
// an entry for each video.
VarianceEstimate pool_variance(const VideoEffects& effects, std::span<const int> labels,
                               std::span<const int> groups);

// Episodes reuse their videos, so more episodes cannot make up for few videos. `labels` and `groups` are the
// videos'.
Difference paired_episodes(std::span<const double> changes, const VideoEffects& changed_effects,
                           std::span<const int> labels, std::span<const int> groups);

double sample_variance(std::span<const double> values);

}  // namespace reelmark::metrics
