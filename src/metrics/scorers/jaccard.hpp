#pragma once

#include <array>
#include "data/shapes.hpp"
#include "metrics/scorers/means.hpp"

// TAP-Vid's measures of point tracking, which the Perception Test shares.
namespace reelmark::metrics {

// Distances are measured as if frames had this many pixels each way.
constexpr double tracking_side = 256;
constexpr std::array<int, 5> pixel_thresholds = {1, 2, 4, 8, 16};

// Over the scored pairs of a track and a frame, in one video.
struct PointCounts {
  double pairs = 0;
  double predicted_visible = 0;
  double visible = 0;  // add_visible() updates this and the members after it.
  double both_visible = 0;
  std::array<double, pixel_thresholds.size()> close{};
  std::array<double, pixel_thresholds.size()> hits{};

  // A pair in which the true point is visible.
  void add_visible(const Point& predicted, const Point& truth, bool is_predicted_visible);
};

Names jaccard_metrics();

// `videos` and `cameras` are in the order of `ids`. An omitted video is empty. `cameras` may be empty.
Tally tally_points(const std::vector<std::optional<PointCounts>>& videos, const Names& ids,
                   const Names& cameras, bool per_video, Defects& defects);

}  // namespace reelmark::metrics
