#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include "tasks/perception/tracking_task.hpp"

namespace reelmark::tasks {
namespace {

bool has_point_tracking_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.points, [](const PointTrack& track) {
    return std::ranges::any_of(std::span(track.points).subspan(1),
                               [](const Point& point) { return point.x > 0 || point.y > 0; });
  });
}

class PointTracking final : public TrackingTask {
 public:
  explicit PointTracking(const Options& options)
      : TrackingTask({.scorer = "point-tracking",
                      .metric = "average_jaccard",
                      .items = "point tracks",
                      .asks = [](const PerceptionVideo& video) { return !video.points.empty(); },
                      .has_answers = has_point_tracking_answers},
                     options, {"static", "features", "cotracker3"}),
        omit_hidden_(
            options.flag("omit_hidden", false,
                         "Leaves out of a track the frames in which the tracker finds its point hidden.")) {}

 private:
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
  return {
      .name = "point_tracking",
      .summary = "Follows each point from where it is first given, and reports the average Jaccard index.",
      .make = PerceptionBenchmark::make<PointTracking>,
      .formats = {"perception_test"}};
}

}  // namespace reelmark::tasks
