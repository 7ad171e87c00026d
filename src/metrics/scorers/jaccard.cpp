#include "metrics/scorers/jaccard.hpp"

namespace reelmark::metrics {
namespace {

double share(double part, double whole) { return whole > 0 ? part / whole : undefined; }

// The metrics, and then the Jaccard and the share within each threshold.
Values values_of(const PointCounts& counts) {
  const double agreed = counts.pairs - counts.visible - counts.predicted_visible + 2 * counts.both_visible;
  Values values = {0, 0, share(agreed, counts.pairs)};
  for (std::size_t i = 0; i < pixel_thresholds.size(); ++i) {
    const double jaccard = share(counts.hits[i], counts.visible + counts.predicted_visible - counts.hits[i]);
    const double within = share(counts.close[i], counts.visible);
    values[0] += jaccard;
    values[1] += within;
    values.insert(values.end(), {jaccard, within});
  }
  values[0] /= pixel_thresholds.size();
  values[1] /= pixel_thresholds.size();
  return values;
}

}  // namespace

void PointCounts::add_visible(const Point& predicted, const Point& truth, bool is_predicted_visible) {
  const double across = (predicted.x - truth.x) * tracking_side;
  const double down = (predicted.y - truth.y) * tracking_side;
  ++visible;
  both_visible += is_predicted_visible ? 1 : 0;
  for (std::size_t i = 0; i < pixel_thresholds.size(); ++i) {
    if (across * across + down * down >= pixel_thresholds[i] * pixel_thresholds[i]) continue;
    ++close[i];
    hits[i] += is_predicted_visible ? 1 : 0;
  }
}

Names jaccard_metrics() { return {"average_jaccard", "average_pts_within_thresh", "occlusion_accuracy"}; }

Tally tally_points(const std::vector<std::optional<PointCounts>>& videos, const Names& ids,
                   const Names& cameras, bool per_video, Defects& defects) {
  const Names metrics = jaccard_metrics();
  Names columns(metrics.begin() + 1, metrics.end());
  Breakdown by_camera(columns, {"static", "moving"});
  Names thresholds;
  for (const int pixels : pixel_thresholds) {
    thresholds.push_back(std::to_string(pixels));
    columns.insert(columns.end(), {"jaccard_" + thresholds.back(), "pts_within_" + thresholds.back()});
  }
  Breakdown by_threshold({"pts_within"}, thresholds);
  Json by_video = Json::array();
  Means means(metrics.size());
  Occurrences unseen;
  for (std::size_t video = 0; video < videos.size(); ++video) {
    if (!videos[video] && !defects.corrected("omissions")) continue;
    if (videos[video] && videos[video]->visible == 0) unseen.add("{}", ids[video]);
    const Values values = videos[video] ? values_of(*videos[video]) : Values(columns.size() + 1);
    means.add(video, values);
    for (std::size_t i = 0; i < thresholds.size(); ++i)
      by_threshold.add(thresholds[i], std::span(values).subspan(metrics.size() + 2 * i));
    if (!cameras.empty()) by_camera.add(cameras[video], values);
    if (per_video) by_video.push_back(breakdown_row(ids[video], columns, values));
  }
  Notes notes;
  notes.warn(unseen, "video", "with no visible point in a scored frame", "0 / 0 leaves a mean undefined");
  Tally tally{.measure = std::move(means), .warnings = notes.warnings};
  if (!cameras.empty()) tally.breakdowns["camera"] = by_camera.rows();
  tally.breakdowns["threshold"] = by_threshold.rows();
  if (per_video) tally.breakdowns["video"] = by_video;
  return tally;
}

}  // namespace reelmark::metrics
