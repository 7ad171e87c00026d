#include <fmt/ostream.h>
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

  void write(std::ostream& file, std::size_t video, std::span<const Track> paths) const override {
    const PerceptionVideo& asked = truth().videos[video];
    file << '[';
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const BoxTrack& track = asked.objects[i];
      const auto annotated = std::span(track.frames).subspan(track.query);
      fmt::print(file, R"({}{{"id":{},)", i > 0 ? "," : "", track.id);
      if (is_scored() && !every_frame_) {
        write_boxes(file, paths[i], annotated);
      } else {
        write_boxes(file, paths[i], frames_from(annotated[0], asked, annotated));
      }
      file << '}';
    }
    file << ']';
  }

  bool every_frame_;
};

}  // namespace

TaskKind object_tracking_task() {
  return {.name = "object_tracking",
          .summary = "Follows each object from its first box, and reports the average IoU.",
          .make = PerceptionBenchmark::make<ObjectTracking>,
          .formats = {"perception_test"}};
}

}  // namespace reelmark::tasks
