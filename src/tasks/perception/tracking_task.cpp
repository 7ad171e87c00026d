#include "tasks/perception/tracking_task.hpp"
#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include <numeric>
#include <utility>
#include "video/sampling.hpp"

namespace reelmark::tasks {
namespace {

Digest digest_of_targets(std::span<const TrackPoint> targets) {
  Digest digest;
  for (const auto& [frame, box, visible] : targets)
    digest = digest.then(fmt::format("{} {} {} {} {}", frame, box.left, box.top, box.right, box.bottom));
  return digest;
}

}  // namespace

TrackingTask::TrackingTask(Benchmark benchmark, const Options& options, const Names& trackers, bool both_ways)
    : PerceptionBenchmark(std::move(benchmark), options),
      name_(options.choice("tracker", "features", trackers,
                           "`static` leaves each target where it is given, and `features` follows it by the "
                           "model's patch features.")),
      both_ways_(both_ways),
      rate_(options.when(name_ != "static")
                .number("tracking_fps", 10, {0.01, 1000},
                        "About how many frames a second the tracker sees. The frames between them are "
                        "interpolated.")) {
  for (const auto& [name, read] : {std::pair("features", feature_tracker), {"cotracker3", cotracker}}) {
    if (std::ranges::count(trackers, name) == 0) continue;
    const TrackerPlanner planner = read(options.when(name_ == name));
    if (name_ == name) planner_ = planner;
  }
  if (name_ == "cotracker3") options.require("tracker_weights");
  tracker_settings_ = options.settings();
}

Needs TrackingTask::needs() const { return {.baseline = name_ == "features" ? "" : name_}; }

Evaluation TrackingTask::open(const Dataset& dataset) {
  Evaluation evaluation = PerceptionBenchmark::open(dataset);
  for (const std::size_t video : evaluation.videos.test) {
    if (truth().videos[video].frames == 0)
      options_.table().reject(fmt::format("{} gives {} no frames; tracking needs its metadata",
                                          dataset.source.string(), truth().videos[video].id));
  }
  return evaluation;
}

void TrackingTask::plan(Graph& graph) {
  graph.set_inputs(plan_tracker(graph));
  declare_tracks(graph);
}

Digest TrackingTask::plan_tracker(Graph& graph) {
  if (!planner_) return {};
  graph.need_videos({}, Timing::average_rate);
  tracker_ = planner_(graph);
  return tracker_.weights.then(std::to_string(tracker_pass_version));
}

void TrackingTask::declare_tracks(Graph& graph) {
  if (!planner_) return;
  Stage stage{.name = "trails",
              .recipe = {{"trails", tracker_pass_version},
                         {"tracker", tracker_settings_},
                         {"weights", tracker_.weights.hex()},
                         {"both_ways", both_ways_},
                         {"frames", graph.recipe()}},
              .items = graph.listed().test};
  std::erase_if(*stage.items, [&](std::size_t video) { return targets(video).empty(); });
  stage.key = [this, &graph](std::size_t video) {
    return graph.identity(video)
        .then(digest_of_targets(targets(video)))
        .then(std::to_string(truth().videos[video].frames));
  };
  stage.cost = [this](std::size_t index) {
    const PerceptionVideo& video = truth().videos[index];
    const auto frames = static_cast<std::int64_t>(1 + video.frames / tracking_step(video.frame_rate, rate_));
    const std::int64_t count = std::ssize(targets(index));
    return Cost{.flops = tracker_.flops(frames, count),
                .bytes = static_cast<double>(frames * count * stored_point_bytes)};
  };
  tracks_ = graph.map(std::move(stage), {tracker_.module}, [this, &graph](std::size_t video, Runner& runner) {
    const TrackRequest request{.source = graph.source(video),
                               .listed_frames = truth().videos[video].frames,
                               .targets = targets(video),
                               .rate = rate_,
                               .both_ways = both_ways_};
    const TrackResult result =
        track_targets(request, [&] { return tracker_.start(request.targets, runner); });
    return VideoArrays{.damaged_frames = result.damaged_frames,
                       .arrays = {{"trails", stored_tracks(result.paths)}}};
  });
}

Scores TrackingTask::score(const Graph& graph, const Cluster& cluster) const {
  const auto write_video = [&](std::ostream& file, std::size_t video) {
    std::vector<Track> paths;
    for (const TrackPoint& target : targets(video)) paths.push_back({target});
    write(file, video, planner_ && !paths.empty() ? tracks_in(tracks_.read(video)) : paths);
  };
  return write_and_score(graph, cluster, write_video, unasked());
}

bool read_every_frame(const Options& options) {
  return options.flag(
      "every_frame", false,
      "Writes a box for every frame, as for the test split, and not only for the annotated ones.");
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

}  // namespace reelmark::tasks
