#include "tasks/perception/tracking_task.hpp"
#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include <numeric>
#include <utility>
#include "tasks/stages.hpp"
#include "video/sampling.hpp"

namespace reelmark {
namespace {

Digest digest_of_targets(std::span<const TrackPoint> targets) {
  Digest digest;
  for (const auto& [frame, box, visible] : targets)
    digest = digest.then(fmt::format("{} {} {} {} {}", frame, box.left, box.top, box.right, box.bottom));
  return digest;
}

}  // namespace

Names TrackingTask::keys_with(Names own) {
  own.insert(own.end(), {"tracker", "tracking_fps", "min_similarity"});
  return own;
}

TrackingTask::TrackingTask(Benchmark benchmark, const Manner& manner, const Setting& settings,
                           std::uint64_t seed)
    : PerceptionBenchmark(std::move(benchmark), settings),
      origin_(settings),
      tracker_(settings.choice_or("tracker", "features", manner.trackers)),
      both_ways_(manner.both_ways),
      rate_(settings.number_or("tracking_fps", 10, 0.01, 1000)) {
  if (tracker_ == "features") follower_ = feature_follower(settings);
  if (tracker_ == "cotracker3") follower_ = cotracker_follower(settings, seed);
}

void TrackingTask::open(const Dataset& dataset) {
  PerceptionBenchmark::open(dataset);
  for (const std::size_t video : listed()) {
    if (truth().videos[video].frames == 0)
      origin_.reject(fmt::format("{} gives {} no frames; tracking needs its metadata",
                                 dataset.source.string(), truth().videos[video].id));
  }
  if (follower_) follower_->open();
}

Needs TrackingTask::needs() const { return follower_ ? follower_->needs() : Needs{.baseline = tracker_}; }

void TrackingTask::check(const Network& network, const View& view) const { follower_->check(network, view); }

Digest TrackingTask::inputs() const {
  return follower_ ? follower_->inputs().then(std::to_string(tracker_pass_version)) : Digest{};
}

Json TrackingTask::own_settings() const {
  Json json = {{"tracker", tracker_}};
  if (!follower_) return json;
  json["tracking_fps"] = rate_;
  json.update(follower_->settings());
  return json;
}

TaskStage TrackingTask::stage(const TaskData& data, int workers) const {
  const Json recipe = {{"trails", tracker_pass_version},
                       {"tracker", TrackingTask::own_settings()},
                       {"weights", follower_->inputs().hex()},
                       {"both_ways", both_ways_},
                       {"frames", data.recipe}};
  TaskStage stage{.cached = cached_stage("trails", recipe, data, workers)};
  for (const std::size_t video : data.without_failed(listed())) {
    const std::vector<TrackPoint> given = targets(video);
    if (given.empty()) continue;
    stage.videos.push_back(video);
    stage.keys.push_back(data.identity(video)
                             .then(digest_of_targets(given))
                             .then(std::to_string(truth().videos[video].frames)));
  }
  return stage;
}

std::optional<CostEstimate> TrackingTask::effort(const TaskData& data) const {
  if (!follower_ || !data.source) return {};
  const TaskStage all = stage(data, 1);
  const FeatureIndex index(all.cached.folder, all.cached.array, FeatureIndex::Mode::read);
  CostEstimate effort{.cached = true};
  for (std::size_t i = 0; i < all.videos.size(); ++i) {
    if (index.contains(all.keys[i])) continue;
    const PerceptionVideo& video = truth().videos[all.videos[i]];
    const auto frames = static_cast<std::int64_t>(1 + video.frames / tracking_step(video.frame_rate, rate_));
    const std::int64_t count = std::ssize(targets(all.videos[i]));
    effort.cached = false;
    effort.flops += follower_->flops(data, frames, count);
    effort.bytes += static_cast<double>(frames * count * stored_point_bytes);
  }
  return effort;
}

std::vector<TaskStage> TrackingTask::stages(const TaskData& data, const Cluster& cluster) const {
  if (!follower_) return {};
  TaskStage all = stage(data, cluster.placement.threads);
  all.load = [this, &data, &cluster, videos = all.videos, array = all.cached.array]() -> VideoWork {
    return [this, &data, videos, array, start = follower_->load(data, cluster.placement)](
               std::size_t i, std::size_t worker) {
      const VideoSource source = data.source(videos[i]);
      const TrackRequest request{.source = source,
                        .listed_frames = truth().videos[videos[i]].frames,
                        .targets = targets(videos[i]),
                        .rate = rate_,
                        .both_ways = both_ways_};
      const TrackResult result = track_targets(request, [&] { return start(request.targets, worker); });
      VideoArrays arrays{.damaged_frames = result.damaged_frames};
      arrays.arrays[array] = stored_tracks(result.paths);
      return arrays;
    };
  };
  return {all};
}

Scores TrackingTask::run(const TaskData& data, const Cluster& cluster) const {
  if (!cluster.world.is_root()) return {};
  if (!follower_) {
    return write_submission(
        data, cluster,
        [&](std::ostream& file, std::size_t video) {
          std::vector<Track> held;
          for (const TrackPoint& target : targets(video)) held.push_back({target});
          write(file, video, held);
        },
        unasked());
  }
  const TaskStage all = stage(data, 1);
  const FeatureIndex index(all.cached.folder, all.cached.array, FeatureIndex::Mode::read);
  return write_submission(
      data, cluster,
      [&](std::ostream& file, std::size_t video) {
        const std::size_t place = std::ranges::find(all.videos, video) - all.videos.begin();
        write(file, video,
              place < all.keys.size() ? tracks_in(index.read(all.keys[place])) : std::vector<Track>());
      },
      unasked());
}

std::vector<int> frames_from(int first, const PerceptionVideo& video, std::span<const int> annotated) {
  std::vector<int> frames(std::max({video.frames, first + 1, annotated.empty() ? 0 : annotated.back() + 1}) -
                          first);
  std::iota(frames.begin(), frames.end(), first);
  return frames;
}

void write_boxes(std::ostream& file, const Track& path, std::span<const int> frames) {
  fmt::print(file, R"("frame_ids":[{}],"bounding_boxes":[)", fmt::join(frames, ","));
  const char* separator = "";
  for (const int frame : frames) {
    const Box box = point_at(path, frame).box;
    fmt::print(file, "{}[{},{},{},{}]", std::exchange(separator, ","), box.left, box.top, box.right,
               box.bottom);
  }
  file << ']';
}

}  // namespace reelmark
