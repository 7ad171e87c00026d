#include "tasks/tracks/tracking.hpp"

#include <ATen/ATen.h>

#include "nn/gpu_modes.hpp"
#include "engine/feature_maps.hpp"
#include "engine/on_devices.hpp"
#include "core/error.hpp"
#include "tasks/tracks/query_points.hpp"
#include "video/frames.hpp"
#include "video/sampling.hpp"

namespace reelmark {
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

struct Networks {
  std::unique_ptr<Tracker> tracker;
  std::optional<FeatureMaps> backbone;
};

class Follower {
 public:
  Follower(Tracking tracking, const TrackedVideos& tracked, const Placement& placement)
      : tracking_(std::move(tracking)),
        view_(clustering_view(tracked.view)),
        tensor_cores_(devices_of(placement)[0], tracked.network->precision != "fp32"),
        networks_(devices_of(placement), [&](c10::Device device) {
          Networks loaded{
              .tracker = std::make_unique<Tracker>(tracking_.checkpoint, tracking_.tracker, tracking_.seed)};
          loaded.tracker->prepare(device);
          if (tracking_.uses_backbone()) loaded.backbone.emplace(*tracked.network, view_, device);
          return loaded;
        }) {}

  VideoArrays follow(const VideoSource& source, std::size_t worker) const {
    std::vector<at::Tensor> frames;
    std::vector<at::Tensor> small_frames;
    FrameResizer frame_resizer(view_.crop, view_.filter, view_.antialias);
    const VideoFacts facts = scan(source, tracking_.rate, [&](ImageView image) {
      if (frames.size() == max_rows)
        fail<VideoError>("has over {} frames to track; list a segment of it, or lower tracking_fps",
                         max_rows);
      frames.push_back(networks_.first().tracker->resized(image));
      if (!tracking_.uses_backbone()) return;
      small_frames.push_back(at::empty({view_.crop.height, view_.crop.width, 3}, at::kByte));
      frame_resizer.apply(image, small_frames.back().data_ptr<std::uint8_t>());
    });
    // [points, (row, x, y, cluster)]
    const at::Tensor queries =
        tracking_.uses_backbone() ? semantic_queries(small_frames, facts.size, worker)
                                  : at::constant_pad_nd(grid_points(tracking_.grid_side, facts.size), {1, 1});
    const PointTracks followed = networks_.use(worker, [&](const Networks& networks) {
      return networks.tracker->track(frames, facts.size, queries.slice(1, 0, 3).contiguous());
    });
    return stored({.positions = followed.positions.to(at::kHalf),
                   .visible = followed.visible,
                   .clusters = queries.select(1, 3).to(at::kLong),
                   .query_rows = queries.select(1, 0).to(at::kLong),
                   .step = tracking_step(facts.fps, tracking_.rate),
                   .video_frames = facts.frames,
                   .size = facts.size},
                  facts);
  }

 private:
  at::Tensor semantic_queries(const std::vector<at::Tensor>& frames, Size native, std::size_t worker) const {
    const std::vector<std::size_t> rows =
        evenly_spaced(frames.size(), std::min(max_clustered, frames.size()));
    std::vector<at::Tensor> clustered;
    for (const std::size_t row : rows) clustered.push_back(frames[row]);
    const at::Tensor tokens = networks_.use(worker, [&](const Networks& networks) {
      return networks.backbone->of_frames(at::stack(clustered)).cpu();
    });
    const std::vector<QueryPoint> points = semantic_points(tokens, native);
    std::vector<int> queries;
    // The released code queries the j-th distinct peak frame's points at the j-th clustered frame.
    for (std::size_t i = 0, distinct = 0; i < points.size(); ++i) {
      if (i > 0 && points[i].frame != points[i - 1].frame) ++distinct;
      const std::size_t row = rows[tracking_.queries_at_peak ? points[i].frame : distinct];
      queries.insert(queries.end(), {static_cast<int>(row), points[i].x, points[i].y, points[i].cluster});
    }
    return at::tensor(queries).view({-1, 4}).to(at::kFloat);
  }

  Tracking tracking_;
  View view_;
  nn::Tf32Scope tensor_cores_;
  OnDevices<Networks> networks_;
};

}  // namespace

View clustering_view(const View& view) {
  return {.short_side = 0, .resize = view.crop, .crop = view.crop, .filter = Filter::bilinear};
}

Json Tracking::recipe(const Json& backbone) const {
  Json json = {{"tracks", tracking_version}, {"fps", rate}, {"decoder", "FFmpeg " + decoder_version()}};
  if (from_files) return json;
  json.update({{"tracker", weights.hex()},
               {"resolution", {tracker.resolution.height, tracker.resolution.width}},
               {"iterations", tracker.iterations},
               {"device", backbone.at("device")}});
  if (grid_side > 0) json["grid"] = grid_side;
  // The backbone's precision decides whether the tracker uses TF32, and a grid's key has no backbone.
  if (grid_side > 0 && backbone.at("device") != "cpu" && backbone.at("precision") != "fp32")
    json["tf32"] = true;
  if (grid_side == 0) json.update({{"backbone", backbone}, {"queries_at_peak", queries_at_peak}});
  return json;
}

double Tracking::flops(const Tracks& tracks, double backbone_flops_a_frame) const {
  const std::int64_t rows = tracks.positions.size(0);
  const std::size_t clustered = grid_side > 0 ? 0 : std::min<std::size_t>(max_clustered, rows);
  return tracker_flops(tracker, rows, tracks.positions.size(1)) +
         backbone_flops_a_frame * static_cast<double>(clustered);
}

VideoWork tracking_work(const Tracking& tracking, const TrackedVideos& tracked,
                        std::vector<std::size_t> videos, const Placement& placement) {
  if (tracking.from_files) {
    return [&tracked, videos = std::move(videos), rate = tracking.rate](std::size_t i, std::size_t) {
      return imported(tracked.files[videos[i]], tracked.source(videos[i]), rate);
    };
  }
  return
      [&tracked, videos = std::move(videos),
       follower = std::make_shared<Follower>(tracking, tracked, placement)](
          std::size_t i, std::size_t worker) { return follower->follow(tracked.source(videos[i]), worker); };
}

}  // namespace reelmark
