#include "tasks/perception/tracking_task.hpp"

#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include <numeric>

#include "engine/feature_maps.hpp"
#include "engine/runner.hpp"
#include "models/model.hpp"
#include "tasks/tracks/cotracker.hpp"
#include "video/sampling.hpp"

namespace reelmark::tasks {
namespace {

TrackerPlanner feature_tracker(const Options& options) {
  const double min_similarity = options.number(
      "min_similarity", 0.5, {-1, 1},
      "For `features`: a target whose best cosine is below this counts as hidden, and stays where it was.");
  return [min_similarity, origin = options.table()](const Graph& graph) -> PlannedTracker {
    const Network& network = graph.network();
    const View& view = graph.view();
    if (!gives_feature_maps(*network.model))
      origin.reject(fmt::format(
          "the tracker needs patch features, which the model {} does not give; leave it out of `models`",
          network.name));
    // Otherwise the patches would stop short of the frame's edge.
    if (const int patch = network.model->min_crop();
        view.crop.height % patch != 0 || view.crop.width % patch != 0)
      origin.reject(
          fmt::format("the tracker needs a crop that is a multiple of {}, the patch of the model {}", patch,
                      network.name));

    View one_frame = view;
    one_frame.frames = 1;
    const std::shared_ptr<const Module> module = frame_map_module(network, view);
    const auto flops = [each = network.model->cost(one_frame).flops](std::int64_t frames, std::int64_t) {
      return static_cast<double>(frames) * each;
    };
    const auto start = [=](const std::vector<TrackPoint>& targets, Runner& runner) {
      const auto map = [module, &runner](const at::Tensor& frames) {
        return runner.run(*module, Inputs(frames)).stacked();
      };
      return feature_pass(targets, map, view, min_similarity);
    };
    return {.module = module, .flops = flops, .start = start};
  };
}

TrackerPlanner cotracker(const Options& options) {
  const std::optional<Setting> file = options.file(
      "tracker_weights", "For `cotracker3`, which needs it: the file of its weights, or `random`.");
  const TrackerSettings settings = read_tracker_settings(options);
  const auto window = options.integer<std::int64_t>(
      "tracker_window", 60, {4, 600},
      "For `cotracker3`: how many frames it sees at once. The windows overlap by a quarter.");
  const std::uint64_t seed = options.when(file && file->text() == "random").seed();
  return [=](const Graph&) -> PlannedTracker {
    const CoTrackerWeights tracker(file.value(), settings, seed);
    const std::shared_ptr<const Module> module =
        tracker.module(true, "lower the evaluation's tracker_window or tracker_resolution");
    const auto flops = [=](std::int64_t frames, std::int64_t targets) {
      const std::int64_t length = std::min(frames, window);
      const std::int64_t stride = window - window / 4;
      const std::int64_t windows = 1 + (frames - length + stride - 1) / stride;
      return static_cast<double>(windows) * tracker_flops(settings, length, targets);
    };
    return {.module = module,
            .weights = tracker.weights,
            .flops = flops,
            .start = [=](const std::vector<TrackPoint>& targets, Runner& runner) {
              return windowed_pass(targets, tracker.on(runner, *module), window);
            }};
  };
}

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
                           "model's patch features. Points may also be followed by `cotracker3`.")),
      both_ways_(both_ways),
      tracking_fps_(
          options.when(name_ != "static")
              .number("tracking_fps", 10, {0.01, 1000},
                      "About how many frames a second the tracker sees. The frames between them are "
                      "interpolated.")) {
  for (const auto& [name, read] : {std::pair("features", &feature_tracker), {"cotracker3", cotracker}}) {
    if (std::ranges::count(trackers, name) == 0) continue;
    const TrackerPlanner planner = read(options.when(name_ == name));
    if (name_ == name) planner_ = planner;
  }
  if (name_ == "cotracker3") options.require("tracker_weights");
  tracker_settings_ = options.settings();
}

Needs TrackingTask::needs() const {
  return name_ == "features" ? Needs{.videos = true} : Needs{.baseline = name_};
}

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
    const auto frames =
        static_cast<std::int64_t>(1 + video.frames / tracking_step(video.frame_rate, tracking_fps_));
    const std::int64_t count = std::ssize(targets(index));
    return Cost{.flops = tracker_.flops(frames, count),
                .bytes = static_cast<double>(frames * count * stored_point_bytes)};
  };
  tracks_ = graph.map(std::move(stage), {tracker_.module}, [this, &graph](std::size_t video, Runner& runner) {
    const TrackRequest request{.source = graph.source(video),
                               .listed_frames = truth().videos[video].frames,
                               .targets = targets(video),
                               .tracking_fps = tracking_fps_,
                               .both_ways = both_ways_};
    const TrackResult result =
        track_targets(request, [&] { return tracker_.start(request.targets, runner); });
    return VideoArrays{.damaged_frames = result.damaged_frames,
                       .arrays = {{"trails", stored_tracks(result.tracks)}}};
  });
}

Scores TrackingTask::score(const Graph& graph, const Cluster& cluster) const {
  const auto write_video = [&](std::ostream& file, std::size_t video) {
    std::vector<Track> tracks;
    for (const TrackPoint& target : targets(video)) tracks.push_back({target});
    write(file, video, planner_ && !tracks.empty() ? tracks_in(tracks_.read(video)) : tracks);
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

void write_boxes(std::ostream& file, const Track& track, std::span<const int> frames) {
  fmt::print(file, R"("frame_ids":[{}],"bounding_boxes":[)", fmt::join(frames, ","));
  const char* separator = "";
  for (const int frame : frames) {
    const Box box = point_at(track, frame).box;
    fmt::print(file, "{}[{},{},{},{}]", std::exchange(separator, ","), box.left, box.top, box.right,
               box.bottom);
  }
  file << ']';
}

}  // namespace reelmark::tasks
