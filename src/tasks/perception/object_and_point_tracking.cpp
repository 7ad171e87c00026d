#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include "tasks/perception/tracking_task.hpp"

namespace reelmark::tasks {
namespace {

// The test split may list a track's frames, with empty boxes.
bool has_object_tracking_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.objects, [](const BoxTrack& track) {
    return std::ranges::any_of(std::span(track.boxes).subspan(track.query + 1),
                               [](const Box& box) { return box.right > box.left; });
  });
}

class ObjectTracking final : public TrackingTask {
 public:
  explicit ObjectTracking(const Options& options)
      : TrackingTask({.scorer = "object-tracking",
                      .metric = "average_iou",
                      .items = "object tracks",
                      .asks = [](const PerceptionVideo& video) { return !video.objects.empty(); },
                      .has_answers = has_object_tracking_answers},
                     options, {"static", "features"}),
        every_frame_(read_every_frame(options)) {}

 private:
  std::vector<TrackPoint> targets(std::size_t video) const override {
    std::vector<TrackPoint> given;
    for (const BoxTrack& track : truth().videos[video].objects)
      given.push_back({.frame = track.frames[track.query], .box = track.boxes[track.query]});
    return given;
  }

  void write(std::ostream& file, std::size_t video, std::span<const Track> tracks) const override {
    const PerceptionVideo& asked = truth().videos[video];
    file << '[';
    for (std::size_t i = 0; i < tracks.size(); ++i) {
      const BoxTrack& track = asked.objects[i];
      const auto annotated = std::span(track.frames).subspan(track.query);
      fmt::print(file, R"({}{{"id":{},)", i > 0 ? "," : "", track.id);
      std::vector<int> frames(annotated.begin(), annotated.end());
      if (!is_scored() || every_frame_) frames = frames_from(annotated[0], asked, annotated);
      write_boxes(file, tracks[i], frames);
      file << '}';
    }
    file << ']';
  }

  bool every_frame_;
};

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

  void write(std::ostream& file, std::size_t video, std::span<const Track> tracks) const override {
    const PerceptionVideo& asked = truth().videos[video];
    file << R"({"point_tracking":[)";
    for (std::size_t i = 0; i < tracks.size(); ++i) {
      const PointTrack& track = asked.points[i];
      std::vector<int> frames;
      std::vector<double> ys;
      std::vector<double> xs;
      for (const int frame : frames_from(track.frames[0], asked, track.frames)) {
        const TrackPoint point = point_at(tracks[i], frame);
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

TaskKind object_tracking_task() {
  return {.name = "object_tracking",
          .summary = "Follows each object from its first box, and reports the average IoU.",
          .make = PerceptionBenchmark::make<ObjectTracking>,
          .formats = {"perception_test"}};
}

TaskKind point_tracking_task() {
  return {
      .name = "point_tracking",
      .summary = "Follows each point from where it is first given, and reports the average Jaccard index.",
      .make = PerceptionBenchmark::make<PointTracking>,
      .formats = {"perception_test"}};
}

}  // namespace reelmark::tasks
