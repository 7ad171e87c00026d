#include "tasks/tracks/tracking.hpp"

#include <ATen/ATen.h>

#include <spdlog/spdlog.h>
#include "engine/feature_maps.hpp"
#include "engine/runner.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/frames.hpp"
#include "tasks/tracks/query_points.hpp"
#include "video/sampling.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change to finding, tracking or reading points changes tracks beyond rounding.
constexpr int tracking_version = 1;
constexpr std::size_t max_clustered = 32;
constexpr std::size_t max_rows = 600;  // The tracker sees a whole clip at once.

// Decodes the whole video, and shows about `rate` frames a second to `take`, if there is one.
VideoFacts scan(const VideoSource& source, double rate, const std::function<void(ImageView)>& take) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  VideoFacts facts{.fps = reader->scan().fps};
  const std::size_t step = tracking_step(facts.fps, rate);
  for (; reader->advance(); ++facts.frames) {
    if (facts.frames == 0) facts.size = reader->rgb().size;
    if (take && facts.frames % step == 0) take(reader->rgb());
  }
  source.require_frames(facts.frames);
  source.require_unchanged();
  facts.damaged_frames = reader->damaged_frames();
  return facts;
}

VideoArrays stored(const Tracks& tracks, const VideoFacts& facts) {
  VideoArrays arrays = TrackStore::arrays_of(tracks);
  arrays.damaged_frames = facts.damaged_frames;
  return arrays;
}

VideoArrays imported(const std::filesystem::path& file, const VideoSource& source, double rate) {
  Tracks tracks = read_track_file(file);
  const VideoFacts facts = scan(source, rate, nullptr);
  try {
    fit_tracks(tracks, facts, rate);
  } catch (const VideoError& error) {
    fail<VideoError>("{} ({})", error.what(), file.string());
  }
  return stored(tracks, facts);
}

// [points, (row, x, y, cluster)]
at::Tensor semantic_queries(const Tracking& tracking, const std::vector<at::Tensor>& frames, Size native,
                            const std::function<at::Tensor(const at::Tensor&)>& tokens_of) {
  const std::vector<std::size_t> rows = evenly_spaced(frames.size(), std::min(max_clustered, frames.size()));
  std::vector<at::Tensor> clustered;
  for (const std::size_t row : rows) clustered.push_back(frames[row]);
  const std::vector<QueryPoint> points = semantic_points(tokens_of(at::stack(clustered)), native);

  std::vector<int> queries;
  // The released code queries the j-th distinct peak frame's points at the j-th clustered frame.
  for (std::size_t i = 0, distinct = 0; i < points.size(); ++i) {
    if (i > 0 && points[i].frame != points[i - 1].frame) ++distinct;
    const std::size_t row = rows[tracking.queries_at_peak ? points[i].frame : distinct];
    queries.insert(queries.end(), {static_cast<int>(row), points[i].x, points[i].y, points[i].cluster});
  }
  return at::tensor(queries).view({-1, 4}).to(at::kFloat);
}

// `modules` are the tracker's and, for semantic points, the backbone's in `view`.
VideoArrays track_here(const Tracking& tracking, const VideoSource& source, const View& view,
                       const Modules& modules, Runner& runner) {
  const bool is_semantic = tracking.grid_side == 0;
  const ClipTracker tracker = tracking.tracker->on(runner, *modules[0]);
  std::vector<at::Tensor> frames;
  std::vector<at::Tensor> small_frames;
  FrameResizer frame_resizer(view.crop, view.filter, view.antialias);
  const VideoFacts facts = scan(source, tracking.rate, [&](ImageView image) {
    if (frames.size() == max_rows)
      fail<VideoError>("has over {} frames to track; list a segment of it, or lower tracking_fps", max_rows);
    frames.push_back(tracker.resized(image));
    if (!is_semantic) return;
    small_frames.push_back(at::empty({view.crop.height, view.crop.width, 3}, at::kByte));
    frame_resizer.apply(image, small_frames.back().data_ptr<std::uint8_t>());
  });

  const auto tokens_of = [&](const at::Tensor& some) {
    return runner.run(*modules[1], Inputs(some)).stacked();
  };
  const at::Tensor queries = is_semantic
                                 ? semantic_queries(tracking, small_frames, facts.size, tokens_of)
                                 : at::constant_pad_nd(grid_points(tracking.grid_side, facts.size), {1, 1});
  const PointTracks followed = tracker.track(frames, facts.size, queries.slice(1, 0, 3).contiguous());
  return stored({.positions = followed.positions.to(at::kHalf),
                 .visible = followed.visible,
                 .clusters = queries.select(1, 3).to(at::kLong),
                 .query_rows = queries.select(1, 0).to(at::kLong),
                 .step = tracking_step(facts.fps, tracking.rate),
                 .video_frames = facts.frames,
                 .size = facts.size},
                facts);
}

// `backbone` is the recipe of the network and view that find semantic points.
Json tracks_recipe(const Tracking& tracking, const Json& backbone) {
  Json json = {
      {"tracks", tracking_version}, {"fps", tracking.rate}, {"decoder", "FFmpeg " + decoder_version()}};
  if (!tracking.tracker) return json;
  const TrackerSettings& settings = tracking.settings;
  json.update({{"tracker", tracking.tracker->weights.hex()},
               {"resolution", {settings.resolution.height, settings.resolution.width}},
               {"iterations", settings.iterations},
               {"device", backbone.at("device")}});
  if (tracking.grid_side == 0) {
    json.update({{"backbone", backbone}, {"queries_at_peak", tracking.queries_at_peak}});
    return json;
  }
  json["grid"] = tracking.grid_side;
  // The backbone's precision decides whether the tracker uses TF32, and a grid's key has no backbone.
  if (backbone.at("device") != "cpu" && backbone.at("precision") != "fp32") json["tf32"] = true;
  return json;
}

}  // namespace

double Tracking::flops(const Tracks& tracks, double backbone_flops_a_frame) const {
  const std::int64_t rows = tracks.positions.size(0);
  const std::size_t clustered = grid_side > 0 ? 0 : std::min<std::size_t>(max_clustered, rows);
  return tracker_flops(settings, rows, tracks.positions.size(1)) +
         backbone_flops_a_frame * static_cast<double>(clustered);
}

TrackedVideos::TrackedVideos(Graph& graph, const Tracking& tracking, const View& default_view)
    : graph_(&graph) {
  graph.need_videos(default_view, Timing::average_rate);
  const View clustered{
      .short_side = 0, .resize = graph.view().crop, .crop = graph.view().crop, .filter = Filter::bilinear};
  const Stage stage{.name = "tracks",
                    .recipe = tracks_recipe(tracking, graph.recipe_in(clustered)),
                    .arrays = {TrackStore::main_array},
                    .key = std::bind_front(&TrackedVideos::key, this),
                    .kind = "tracks",
                    .phase = "tracking",
                    .checks_input = !tracking.tracker};
  graph.extend_recipe("tracks", stage.recipe);
  graph.set_video_key(stage.key);

  Arrays arrays;
  if (tracking.tracker) {
    Modules modules = {tracking.tracker->module(graph.allows_tf32(),
                                                "lower the evaluation's tracking_fps or tracker_resolution")};
    if (tracking.grid_side == 0) modules.push_back(frame_map_module(graph.network(), clustered));
    arrays = graph.map(stage, modules, [=, &graph, &tracking](std::size_t video, Runner& runner) {
      return track_here(tracking, graph.source(video), clustered, modules, runner);
    });
  } else {
    graph.then([this, &graph, folder = tracks_folder(graph.dataset_settings())](const Cluster& cluster) {
      files_ = find_track_files(graph, folder, cluster.world);
    });
    arrays = graph.map(stage, [this, rate = tracking.rate](std::size_t video) {
      return imported(files_.at(video).path, graph_->source(video), rate);
    });
  }
  graph.then([this, arrays](const Cluster& cluster) {
    store_.emplace(arrays.folder());
    if (!files_.empty() && cluster.world.is_root()) warn_of_smaller_copies();
  });
}

Digest TrackedVideos::key(std::size_t video) const {
  const auto file = files_.find(video);
  return file != files_.end() ? graph_->identity(video).then(file->second.content) : graph_->identity(video);
}

// This looks in every run, since the tracks may come from the cache. A sample is enough to show the mistake.
void TrackedVideos::warn_of_smaller_copies() const {
  const Videos videos = graph_->without_failed(graph_->listed().all);
  const std::vector<std::size_t> sample =
      evenly_spaced(videos.size(), std::min<std::size_t>(videos.size(), 100));
  Names crowded;
  for (const std::size_t i : sample) {
    if (crowds_a_corner(tracks(videos[i]))) crowded.push_back(files_.at(videos[i]).path);
  }
  if (crowded.empty()) return;
  spdlog::warn(
      "dataset {}: in {} of {} looked at, such as {}, all points start in the top left of the frame; were "
      "they made from smaller copies of the videos?",
      graph_->dataset_settings().name, crowded.size(), counted(sample.size(), "track file"), crowded[0]);
}

}  // namespace reelmark::tasks
