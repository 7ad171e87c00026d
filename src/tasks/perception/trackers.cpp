#include "tasks/perception/trackers.hpp"

#include "engine/feature_maps.hpp"
#include "engine/runner.hpp"
#include "models/model.hpp"
#include "tasks/tracks/cotracker.hpp"

namespace reelmark::tasks {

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
    return {.module = module,
            .flops = [each = network.model->cost(one_frame).flops](
                         std::int64_t frames, std::int64_t) { return static_cast<double>(frames) * each; },
            .start =
                [=](const std::vector<TrackPoint>& targets, Runner& runner) {
                  return feature_pass(
                      targets,
                      [module, &runner](const at::Tensor& frames) {
                        return runner.run(*module, Inputs(frames)).stacked();
                      },
                      view, min_similarity);
                }};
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

}  // namespace reelmark::tasks
