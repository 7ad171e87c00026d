#include "data/json_view.hpp"
#include "metrics/scorers/hints.hpp"
#include "metrics/scorers/jaccard.hpp"
#include "metrics/scorers/video_index.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

struct TrackPoint {
  Point point;
  bool visible = false;
};

using Tracks = std::vector<std::vector<TrackPoint>>;

struct Query {
  std::size_t track = 0;
  std::size_t frame = 0;
};

// The places are under `key`, and are divided by `side`.
Tracks tracks_in(const JsonView& video, std::string_view key, double side) {
  const std::vector<JsonView> places = video.at(key).items();
  const std::vector<JsonView> flags = video.at("occluded").items();
  if (flags.size() != places.size())
    video.at("occluded")
        .reject(fmt::format("has {}, but '{}' has {}", counted(flags.size(), "track"), key, places.size()));
  Tracks tracks(places.size());
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    const std::vector<JsonView> points = places[i].items();
    const std::vector<JsonView> hidden = flags[i].items();
    if (i > 0 && points.size() != tracks[0].size())
      places[i].reject(fmt::format("has {}, but the first track has {}", counted(points.size(), "frame"),
                                   tracks[0].size()));
    if (hidden.size() != points.size())
      flags[i].reject(
          fmt::format("has {}, but its track has {}", counted(hidden.size(), "frame"), points.size()));
    for (std::size_t frame = 0; frame < points.size(); ++frame) {
      const auto [x, y] = points[frame].numbers<2>();
      tracks[i].push_back({.point = {.x = x / side, .y = y / side}, .visible = !hidden[frame].flag()});
    }
  }
  return tracks;
}

std::vector<Query> queries_of(const Tracks& truth, bool strided) {
  constexpr std::size_t stride = 5;
  std::vector<Query> queries;
  for (std::size_t track = 0; track < truth.size(); ++track) {
    for (std::size_t frame = 0; frame < truth[track].size(); frame += strided ? stride : 1) {
      if (!truth[track][frame].visible) continue;
      queries.push_back({.track = track, .frame = frame});
      if (!strided) break;
    }
  }
  if (strided) std::ranges::stable_sort(queries, {}, &Query::frame);
  return queries;
}

void check_queries(const JsonView& listed, const std::vector<Query>& queries) {
  const std::vector<JsonView> points = listed.items();
  if (points.size() != queries.size())
    listed.reject(fmt::format("has {}; expected {}, one for each track", counted(points.size(), "point"),
                              queries.size()));
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (points[i].numbers<3>()[0] != static_cast<double>(queries[i].frame))
      points[i].reject(
          fmt::format("expected [t, y, x] with t = {}; the tracks must be in the order of the queries",
                      queries[i].frame));
  }
}

PointCounts count_tapvid_video(const Tracks& truth, const JsonView& entry, bool strided,
                               CoordinateHints& hints) {
  const Tracks predicted = tracks_in(entry, "tracks", tracking_side);
  const std::vector<Query> queries = queries_of(truth, strided);
  if (predicted.size() != queries.size()) {
    const bool other_fits = queries_of(truth, !strided).size() == predicted.size();
    entry.at("tracks").reject(fmt::format("has {}, but the mode '{}' queries {}{}",
                                          counted(predicted.size(), "track"), strided ? "strided" : "first",
                                          queries.size(),
                                          !other_fits ? ""
                                          : strided   ? "; try --mode first"
                                                      : "; try --mode strided"));
  }
  if (!queries.empty() && predicted[0].size() != truth[0].size())
    entry.at("tracks").reject(fmt::format("has {} a track, but the truth has {}",
                                          counted(predicted[0].size(), "frame"), truth[0].size()));
  if (const auto listed = entry.find("query_points")) check_queries(*listed, queries);
  PointCounts counts;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    for (std::size_t frame = strided ? 0 : queries[i].frame; frame < predicted[i].size(); ++frame) {
      if (frame == queries[i].frame) continue;
      const TrackPoint& prediction = predicted[i][frame];
      const TrackPoint& seen = truth[queries[i].track][frame];
      ++counts.pairs;
      counts.predicted_visible += prediction.visible ? 1 : 0;
      if (!seen.visible) continue;
      counts.add_visible(prediction.point, seen.point, prediction.visible);
      hints.see(prediction.point);
      hints.compare(prediction.point, seen.point);
    }
  }
  return counts;
}

ScorerInputs load_tapvid(const ScoreRequest& request, Notes& notes) {
  const bool strided = request.mode == "strided";
  if (!strided && !request.mode.empty() && request.mode != "first")
    fail<InputError>("--mode {}: expected first or strided", request.mode);
  const JsonFile truth(request.truth[0]);
  Names ids;
  for (const auto& [id, entry] : truth.root().members()) ids.emplace_back(id);
  VideoIndex video_index(ids, request, "videos");
  std::vector<std::optional<PointCounts>> videos(video_index.size());
  CoordinateHints hints;
  CoordinateHints true_coordinates;
  double agreement = 0;  // On visibility, less disagreement.
  const JsonFile predictions(request.predictions);
  for (const auto& [id, entry] : predictions.root().members()) {
    if (request.left_out.contains(std::string(id))) continue;
    const std::optional<std::size_t> video = video_index.find(id);
    if (!video) entry.reject(fmt::format("the truth has no video with this id; it has such as {}", ids[0]));
    video_index.mark_predicted(*video);
    const Tracks tracks = tracks_in(truth.root().at(id), "points", 1);
    for (const auto& [track, frame] : queries_of(tracks, false))
      true_coordinates.see(tracks[track][frame].point);
    const PointCounts& counts = videos[*video].emplace(count_tapvid_video(tracks, entry, strided, hints));
    agreement += counts.pairs - 2 * (counts.visible + counts.predicted_visible - 2 * counts.both_visible);
  }
  video_index.count_omitted(notes, omission_outcome(request));
  true_coordinates.advise_on_truth(notes);
  if (agreement < 0)
    notes.warnings.emplace_back("most of the flags under 'occluded' are wrong, so they look like visibility");
  hints.advise_on_pixels(notes, "[x, y]", tracking_side);
  return {.videos = video_index.ids(),
          .tally = std::bind_front(tally_points, std::move(videos), video_index.ids(), Names(),
                                   request.per_video)};
}

}  // namespace

Scorer tapvid_scorer() {
  return {.name = "tapvid",
          .metrics = jaccard_metrics(),
          .defects = {omissions_defect()},
          .options = {"mode"},
          .has_splits = false,
          .read = load_tapvid};
}

}  // namespace reelmark::metrics
