#include <cmath>
#include "data/perception_file.hpp"
#include "metrics/scorers/hints.hpp"
#include "metrics/scorers/means.hpp"
#include "metrics/scorers/perception/files.hpp"

namespace reelmark::metrics {
namespace {

// In whole pixels, as the VOT toolkit rasterises it. `right` and `bottom` lie just outside.
Box in_pixels(const Box& box, const PerceptionVideo& video) {
  const auto rounded = [](double pixels) -> double {
    return std::nearbyint(static_cast<float>(std::clamp(pixels, -1e9, 1e9)));
  };
  const double left = rounded(box.left * video.width);
  const double top = rounded(box.top * video.height);
  return {.left = left,
          .top = top,
          .right = left + rounded((box.right - box.left) * video.width),
          .bottom = top + rounded((box.bottom - box.top) * video.height)};
}

double pixel_overlap(Box one, Box other, Defects& defects) {
  const double left = std::min(one.left, other.left);
  const double top = std::min(one.top, other.top);
  const double right = std::max(one.right, other.right);
  const double bottom = std::max(one.bottom, other.bottom);
  if ((left + 1 >= right || top + 1 >= bottom) && !defects.corrected("thin_boxes")) return 1;
  if ((left < 0 || top < 0) && !defects.corrected("negative_corners")) {
    for (Box* box : {&one, &other}) {
      box->right = std::min(box->right, right + left);
      box->bottom = std::min(box->bottom, bottom + top);
    }
  }
  return box_overlap(one, other);
}

bool is_scored(const BoxTrack& track) { return track.query + 1 < track.frames.size(); }

struct TrackedObject {
  int id = 0;
  std::vector<std::pair<Box, Box>> boxes;  // Predicted and true, in pixels. Empty if the track is omitted.
};

struct TrackedVideo {
  std::string id;
  std::string camera;
  std::vector<TrackedObject> objects;
};

void pair_boxes(const PerceptionVideo& video, const JsonView& list, TrackedVideo& tracked,
                CoordinateHints& hints) {
  const auto entries = entries_for(video.objects, list, "track");
  auto object = tracked.objects.begin();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const BoxTrack& truth = video.objects[i];
    if (!is_scored(truth)) continue;
    auto& boxes = (object++)->boxes;
    if (!entries[i]) continue;
    const JsonView& entry = *entries[i];
    const BoxTrack track = box_track_in(entry);
    for (std::size_t j = truth.query + 1; j < truth.frames.size(); ++j) {
      const std::optional<std::size_t> place = place_of_frame(track.frames, truth.frames[j]);
      if (!place)
        entry.at("frame_ids")
            .reject(fmt::format("track {} lacks frame {}, which is scored", track.id, truth.frames[j]));
      hints.see(track.boxes[*place]);
      hints.compare(track.boxes[*place], truth.boxes[j]);
      boxes.emplace_back(in_pixels(track.boxes[*place], video), in_pixels(truth.boxes[j], video));
    }
  }
}

Tally tally_object_tracking(const std::vector<TrackedVideo>& videos, bool per_video, Defects& defects) {
  Means means(1);
  Breakdown by_camera({}, camera_groups());
  Json by_video = Json::array();
  Json by_track = Json::array();
  for (std::size_t index = 0; index < videos.size(); ++index) {
    const TrackedVideo& video = videos[index];
    double sum = 0;
    double tracks = 0;
    for (const auto& [id, boxes] : video.objects) {
      if (boxes.empty() && !defects.corrected("omissions")) continue;
      double mean = 0;
      for (const auto& [predicted, truth] : boxes) mean += pixel_overlap(predicted, truth, defects);
      mean /= std::max(1.0, static_cast<double>(boxes.size()));
      sum += mean;
      ++tracks;
      if (per_video) by_track.push_back(breakdown_row(fmt::format("{}/{}", video.id, id), {}, Values{mean}));
    }
    if (tracks == 0) continue;
    const Values mean = {sum / tracks};
    means.add(index, mean);
    by_camera.add(video.camera, mean);
    if (per_video) by_video.push_back(breakdown_row(video.id, {}, mean));
  }
  Tally tally{.measure = std::move(means), .breakdowns = {{"camera", by_camera.rows()}}};
  if (per_video) tally.breakdowns.update({{"video", by_video}, {"track", by_track}});
  return tally;
}

ScorerInputs load_object_tracking(const ScoreRequest& request, Notes& notes) {
  const auto annotated = [](const auto& video) { return std::ranges::any_of(video.objects, is_scored); };
  PerceptionFiles files(request, {.key = "object_tracking", .annotated = annotated});
  const VideoIndex& video_index = files.video_index();
  std::vector<TrackedVideo> videos;
  for (std::size_t index = 0; index < video_index.size(); ++index) {
    const PerceptionVideo& video = files.video(index);
    if (video.width == 0 || video.height == 0)
      files.reject_truth(index, "metadata.resolution: is missing or 0, but overlaps are counted in pixels");
    videos.push_back({.id = video.id, .camera = camera_of(video)});
    for (const BoxTrack& track : video.objects) {
      if (is_scored(track)) videos.back().objects.push_back({.id = track.id});
    }
  }
  CoordinateHints hints;
  files.read_predictions([&](std::size_t index, const JsonView& list) {
    pair_boxes(files.video(index), list, videos[index], hints);
  });
  Occurrences omitted;
  for (std::size_t index = 0; index < video_index.size(); ++index) {
    for (const TrackedObject& object : videos[index].objects) {
      if (object.boxes.empty() && video_index.is_covered(index))
        omitted.add("id {} of {}", object.id, videos[index].id);
    }
  }
  const std::string_view outcome = omission_outcome(request);
  video_index.count_omitted(notes, outcome);
  notes.count("omitted_tracks", omitted, "track", "without predictions", outcome);
  hints.advise(notes, "[x1, y1, x2, y2]");
  return {.videos = video_index.ids(),
          .tally = std::bind_front(tally_object_tracking, std::move(videos), request.per_video)};
}

}  // namespace

Scorer object_tracking_scorer() {
  const Defect thin_boxes{
      .name = "thin_boxes",
      .effect = "gives an overlap of 1 to boxes within one row or column of pixels, even if they lie apart"};
  const Defect negative_corners{
      .name = "negative_corners",
      .effect = "cuts off the far side of both boxes when one begins left of or above the frame"};
  return {.name = "object-tracking",
          .metrics = {"average_iou"},
          .defects = {thin_boxes, negative_corners, omissions_defect()},
          .joins_truth = true,
          .read = load_object_tracking};
}

}  // namespace reelmark::metrics
