#include "data/perception_file.hpp"
#include "metrics/scorers/hints.hpp"
#include "metrics/scorers/jaccard.hpp"
#include "metrics/scorers/perception/files.hpp"

namespace reelmark::metrics {
namespace {

struct TrackedPoints {
  int frames = 0;
  std::vector<PointTrack> truth;
  std::vector<PointTrack> predicted;  // One for each, or none if the video is omitted.
};

void count_track(const PointTrack& truth, const PointTrack& predicted, int frames, Defects& defects,
                 PointCounts& counts) {
  const int query = truth.frames[0];
  const int first = query > 0 && defects.corrected("frames_before_query") ? query : 0;
  const auto is_scored = [&](const PointTrack& track, std::size_t place) {
    const int frame = track.frames[place];
    return frame >= first && frame < frames && frame != query && place_of_frame(track.frames, frame) == place;
  };
  const int pairs = frames - first - 1;
  int listed = 0;
  for (std::size_t i = 0; i < predicted.frames.size(); ++i) listed += is_scored(predicted, i) ? 1 : 0;
  const bool may_hide = listed < pairs && defects.corrected("unlisted_frames");
  counts.pairs += pairs;
  counts.predicted_visible += may_hide ? listed : pairs;
  for (std::size_t i = 0; i < truth.frames.size(); ++i) {
    if (!is_scored(truth, i)) continue;
    const std::optional<std::size_t> place = place_of_frame(predicted.frames, truth.frames[i]);
    counts.add_visible(place ? predicted.points[*place] : Point{}, truth.points[i], place || !may_hide);
  }
}

std::optional<PointCounts> count_video(const TrackedPoints& video, Defects& defects) {
  if (video.predicted.empty()) return std::nullopt;
  PointCounts counts;
  for (std::size_t i = 0; i < video.truth.size(); ++i)
    count_track(video.truth[i], video.predicted[i], video.frames, defects, counts);
  return counts;
}

void watch(const PointTrack& predicted, const PointTrack& truth, CoordinateHints& hints) {
  for (std::size_t i = 0; i < predicted.frames.size(); ++i) {
    hints.see(predicted.points[i]);
    if (const auto place = place_of_frame(truth.frames, predicted.frames[i]))
      hints.compare(predicted.points[i], truth.points[*place]);
  }
}

ScorerInputs load_point_tracking(const ScoreRequest& request, Notes& notes) {
  const auto annotated = [](const PerceptionVideo& video) { return !video.points.empty(); };
  PerceptionFiles files(request, {.key = "point_tracking", .annotated = annotated});
  const Names& ids = files.video_index().ids();
  std::vector<TrackedPoints> videos;
  Names cameras;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const PerceptionVideo& video = files.video(index);
    for (const PointTrack& track : video.points) {
      if (track.frames[0] >= video.frames)
        files.reject_truth(index, fmt::format("metadata.num_frames: is {}, but point {} begins at frame {}",
                                              video.frames, track.id, track.frames[0]));
    }
    videos.push_back({.frames = video.frames, .truth = video.points});
    cameras.push_back(camera_of(video));
  }
  CoordinateHints hints;
  Occurrences omitted;
  Occurrences overlong;
  files.read_predictions([&](std::size_t index, const JsonView& list) {
    TrackedPoints& video = videos[index];
    for (const std::optional<JsonView>& entry : entries_for(video.truth, list, "track")) {
      const PointTrack& truth = video.truth[video.predicted.size()];
      const PointTrack& track = video.predicted.emplace_back(entry ? point_track_in(*entry) : PointTrack{});
      if (!entry) omitted.add("id {} of {}.point_tracking", truth.id, ids[index]);
      if (!track.frames.empty() && track.frames.back() >= video.frames)
        overlong.add("id {} of {}", truth.id, ids[index]);
      watch(track, truth, hints);
    }
  });
  files.video_index().count_omitted(notes, omission_outcome(request));
  notes.count("omitted_tracks", omitted, "track", "without predictions",
              "they are scored as if they listed no frame; the official evaluator refuses such a file");
  notes.warn(overlong, "track", "with frames beyond num_frames", "those are ignored; frames count from 0");
  hints.advise(notes, "[[y, ...], [x, ...]]");
  auto tally = [videos = std::move(videos), ids, cameras, per_video = request.per_video](Defects& defects) {
    std::vector<std::optional<PointCounts>> counts;
    for (const TrackedPoints& video : videos) counts.push_back(count_video(video, defects));
    return tally_points(counts, ids, cameras, per_video, defects);
  };
  return {.videos = ids, .tally = std::move(tally)};
}

}  // namespace

Scorer point_tracking_scorer() {
  return {.name = "point-tracking",
          .metrics = jaccard_metrics(),
          .defects = {{.name = "frames_before_query",
                       .effect = "counts each frame before a point's query as a false positive"},
                      {.name = "unlisted_frames",
                       .effect = "takes a frame that a track does not list for a visible point at (0, 0)"},
                      omissions_defect()},
          .joins_truth = true,
          .read = load_point_tracking};
}

}  // namespace reelmark::metrics
