#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include "tasks/perception/tracking_task.hpp"

namespace reelmark {
namespace {

bool has_point_tracking_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.points, [](const PointTrack& track) {
    return std::ranges::any_of(std::span(track.points).subspan(1),
                               [](const Point& point) { return point.x > 0 || point.y > 0; });
  });
}

class PointTracking final : public TrackingTask {
 public:
  PointTracking(const Setting& settings, std::uint64_t seed)
      : TrackingTask({.scorer = "point-tracking",
                      .metric = "average_jaccard",
                      .items = "point tracks",
                      .asks = [](const PerceptionVideo& video) { return !video.points.empty(); },
                      .has_answers = has_point_tracking_answers},
                     {.trackers = {"static", "features", "cotracker3"}}, settings, seed),
        omit_hidden_(settings.flag_or("omit_hidden", false)) {}

 private:
  Json own_settings() const override {
    Json json = TrackingTask::own_settings();
    json["omit_hidden"] = omit_hidden_;
    return json;
  }

  std::vector<TrackPoint> targets(std::size_t video) const override {
    std::vector<TrackPoint> given;
    for (const PointTrack& track : truth().videos[video].points)
      given.push_back({.frame = track.frames[0], .box = box_at(track.points[0])});
    return given;
  }

  void write(std::ostream& file, std::size_t video, std::span<const Track> paths) const override {
    const PerceptionVideo& asked = truth().videos[video];
    file << R"({"point_tracking":[)";
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const PointTrack& track = asked.points[i];
      std::vector<int> frames;
      std::vector<double> ys;
      std::vector<double> xs;
      for (const int frame : frames_from(track.frames[0], asked, track.frames)) {
        const TrackPoint point = point_at(paths[i], frame);
        if (omit_hidden_ && !point.visible) continue;
        frames.push_back(frame);
        ys.push_back(point.box.top);
        xs.push_back(point.box.left);
      }
      fmt::print(file, R"({}{{"id":{},"frame_ids":[{}],"points":[[{}],[{}]]}})", i > 0 ? "," : "", track.id,
                 fmt::join(frames, ","), fmt::join(ys, ","), fmt::join(xs, ","));
    }
    file << "]}";
  }

  bool omit_hidden_;
};

}  // namespace

TaskKind point_tracking_task() {
  return perception_kind<PointTracking>(
      "point_tracking",
      TrackingTask::keys_with(
          {"omit_hidden", "tracker_weights", "tracker_resolution", "tracker_iterations", "tracker_window"}),
      "lower the evaluation's tracker_window or tracker_resolution, or else the view's crop");
}

}  // namespace reelmark
