#include <fmt/ostream.h>
#include "tasks/perception/tracking_task.hpp"

namespace reelmark {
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
  ObjectTracking(const Setting& settings, std::uint64_t seed)
      : TrackingTask({.scorer = "object-tracking",
                      .metric = "average_iou",
                      .items = "object tracks",
                      .asks = [](const PerceptionVideo& video) { return !video.objects.empty(); },
                      .has_answers = has_object_tracking_answers},
                     {.trackers = {"static", "features"}}, settings, seed),
        every_frame_(settings.flag_or("every_frame", false)) {}

 private:
  Json own_settings() const override {
    Json json = TrackingTask::own_settings();
    json["every_frame"] = every_frame_;
    return json;
  }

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
  return perception_kind<ObjectTracking>("object_tracking", TrackingTask::keys_with({"every_frame"}),
                                         "lower the view's crop");
}

}  // namespace reelmark
