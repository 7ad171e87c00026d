#include "tasks/tracks/tracking.hpp"

#include <spdlog/spdlog.h>

#include "core/files.hpp"
#include "core/pattern.hpp"
#include "core/progress.hpp"
#include "dist/messages.hpp"
#include "engine/feature_maps.hpp"
#include "engine/runner.hpp"
#include "reelmark/core/error.hpp"
#include "store/identity.hpp"
#include "tasks/tracks/query_points.hpp"
#include "video/sampling.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t track_lookup_threads = 8;

// Trokens' authors name a file as its video, up to the first dot, and Kinetics' by the YouTube id alone.
// Videos that share a name need the folders of their ids too.
fs::path find_track_file(const fs::path& folder, const Video& video) {
  static const Pattern kinetics(R"(.{11}_\d{6}_\d{6})");
  const std::string file = video.path.filename();
  const std::string name = file.substr(0, file.find('.'));
  const fs::path id = fs::path(video.id).relative_path();
  std::vector<fs::path> names = {id, fs::path(id).replace_extension(), name};
  if (kinetics.match(name)) names.emplace_back(name.substr(0, 11));
  for (const fs::path& each : names) {
    for (const char* extension : {".pkl", ".safetensors"}) {
      if (fs::path path = folder / each += extension; fs::exists(path)) return path;
    }
  }
  fail("has no track file: there is no {}.pkl", (folder / names.back()).string());
}

struct Lookup {
  TrackFile file;
  std::string failure;
};

std::vector<Lookup> look_up(const Graph& graph, const Videos& videos, const fs::path& folder) {
  IdentityMemo memo(graph.cache());
  std::vector<Identity> identities(videos.size());
  std::vector<Lookup> found(videos.size());
  Progress progress("finding tracks", "files", videos.size());
  parallel_for(videos.size(), track_lookup_threads, [&](std::size_t i) {
    progress.advance();
    try {
      const fs::path path = find_track_file(folder, graph.dataset().videos[videos[i]]);
      identities[i] = memo.hash({&path, 1});
      found[i].file = {.path = path, .content = identities[i].content};
    } catch (const std::runtime_error& error) {
      found[i].failure = error.what();
    }
  });
  memo.remember(identities);
  return found;
}

// The folder that a dataset's `tracks` names. Throws InputError if there is none.
fs::path tracks_folder(const Setting& dataset) {
  const Setting* tracks = dataset.find("tracks");
  if (tracks == nullptr)
    dataset.reject(
        "trokens needs a folder of track files in the dataset's tracks, or a tracker in the matcher");
  if (!fs::is_directory(tracks->path()))
    tracks->reject(fmt::format("{} is not a folder", tracks->path().string()));
  return tracks->path();
}

// Collective. Finds the file of each of the row's videos. A video without one fails.
std::map<std::size_t, TrackFile> find_track_files(Graph& graph, const fs::path& folder, const Group& world) {
  const Videos videos = graph.without_failed(graph.listed().all);
  const std::vector<Lookup> found = from_root(world, [&] { return look_up(graph, videos, folder); });
  std::map<std::size_t, TrackFile> files;
  std::map<fs::path, std::size_t> owners;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    if (!found[i].failure.empty()) {
      graph.fail_video(videos[i], found[i].failure);
    } else if (const auto [owner, is_new] = owners.emplace(found[i].file.path, videos[i]); is_new) {
      files[videos[i]] = found[i].file;
    } else {
      fail<InputError>(
          "{}: would be the track file of both '{}' and '{}'; name the files as the ids, with their folders",
          owner->first.string(), graph.dataset().videos[owner->second].id,
          graph.dataset().videos[videos[i]].id);
    }
  }
  return files;
}

// Raise this whenever a change to finding, tracking or reading points changes tracks beyond rounding.
constexpr int tracking_version = 1;
constexpr std::size_t max_clustered = 32;
constexpr std::size_t max_rows = 600;  // The tracker sees a whole clip at once.

// Decodes the whole video, and shows about `tracking_fps` frames a second to `take`, if there is one.
VideoFacts scan(const VideoSource& source, double tracking_fps, const std::function<void(ImageView)>& take) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  VideoFacts facts{.fps = reader->scan().fps};
  const std::size_t step = tracking_step(facts.fps, tracking_fps);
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

VideoArrays imported(const std::filesystem::path& file, const VideoSource& source, double tracking_fps) {
  Tracks tracks = read_track_file(file);
  const VideoFacts facts = scan(source, tracking_fps, nullptr);
  try {
    fit_tracks(tracks, facts, tracking_fps);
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
  const VideoFacts facts = scan(source, tracking.fps, [&](ImageView image) {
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
  // The grid is laid out at CoTracker's default resolution, whichever the tracker runs at.
  const Size grid_size = TrackerSettings().resolution;
  const at::Tensor queries =
      is_semantic ? semantic_queries(tracking, small_frames, facts.size, tokens_of)
                  : at::constant_pad_nd(tracker_grid(tracking.grid_side, grid_size, facts.size), {1, 1});
  const PointTracks followed = tracker.track(frames, facts.size, queries.slice(1, 0, 3).contiguous());
  return stored({.positions = followed.positions.to(at::kHalf),
                 .visible = followed.visible,
                 .clusters = queries.select(1, 3).to(at::kLong),
                 .query_rows = queries.select(1, 0).to(at::kLong),
                 .step = tracking_step(facts.fps, tracking.fps),
                 .video_frames = facts.frames,
                 .size = facts.size},
                facts);
}

// `backbone` is the recipe of the network and view that find semantic points.
Json tracks_recipe(const Tracking& tracking, const Json& backbone) {
  Json json = {
      {"tracks", tracking_version}, {"fps", tracking.fps}, {"decoder", "FFmpeg " + decoder_version()}};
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
    arrays = graph.map(stage, [this, tracking_fps = tracking.fps](std::size_t video) {
      return imported(files_.at(video).path, graph_->source(video), tracking_fps);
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
