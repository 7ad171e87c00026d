#include "tasks/localisation/detector.hpp"
#include <ATen/ATen.h>
#include "core/bytes.hpp"
#include "dist/messages.hpp"
#include "engine/runner.hpp"
#include "nn/ops/matrices.hpp"

namespace reelmark::tasks {

namespace {

constexpr double shortest_seconds = 1e-3;  // The official evaluators can take an empty segment for a match.

// With the head's classes, in seconds.
std::vector<Detection> segments_in(const Detector& detector, const ActionFormer::Output& output,
                                   double seconds, double annotated_seconds) {
  const LocalisationRecipe& recipe = detector.recipe;
  const std::vector<Detection> candidates =
      candidates_in(output, recipe.length, recipe.candidates, recipe.shortest);
  const auto time_at = [&](double position) {
    return std::clamp((position + 0.5) * seconds / static_cast<double>(recipe.length), 0.0,
                      annotated_seconds > 0 ? annotated_seconds : seconds);
  };
  std::vector<Detection> kept = soft_nms(candidates, recipe.nms_sigma, recipe.segments);
  for (Detection& found : kept) {
    const Segment steps =
        detector.class_scores != nullptr ? voted(found.when, candidates, voting_overlap) : found.when;
    found.when = {.start = time_at(steps.start), .end = time_at(steps.end)};
  }
  std::erase_if(kept,
                [](const Detection& found) { return found.when.end - found.when.start < shortest_seconds; });
  return kept;
}

std::vector<Detection> labelled(const Detector& detector, std::vector<Detection> segments,
                                const std::string& id) {
  if (detector.class_scores == nullptr) {
    for (Detection& found : segments) found.label = detector.labels[found.label];
    return segments;
  }
  std::vector<Detection> all;
  for (const auto& [label, score] : detector.class_scores->at(id)) {
    for (const Detection& found : segments)
      all.push_back({.label = label, .score = std::sqrt(score * found.score), .when = found.when});
  }
  return all;
}

}  // namespace

Detections detect(const Detector& detector, const HeadInputs::Reader& read,
                  std::span<const std::size_t> videos, const Cluster& cluster) {
  const auto load = [&](c10::Device device) -> Forward {
    return [&, weights = nn::moved_to(detector.weights, device)](const Batch& batch) {
      const at::Tensor valid =
          at::ones({batch.values.size(0), batch.values.size(1)}, batch.values.options().dtype(at::kBool));
      const ActionFormer::Output output = detector.recipe.head({weights}, batch.values, valid);
      return std::vector{output.logits, output.distances, output.valid};
    };
  };
  const EventBenchmark& benchmark = *detector.benchmark;
  std::vector<double> seconds(videos.size());
  std::vector<std::vector<Detection>> own(videos.size());
  infer_shared(
      {.activity = "localising", .unit = "videos", .items = videos.size()}, cluster,
      std::make_shared<Module>(Module{.name = "ActionFormer",
                                      .load = load,
                                      .allows_tf32 = detector.allows_tf32,
                                      .memory_advice = "lower the evaluation's length or width"}),
      [&](std::size_t i) {
        const HeadInputs::Grid grid = read(videos[i]);
        seconds[i] = grid.seconds;
        return Inputs(nn::as_tensor(grid.features, at::kCPU).unsqueeze(0).clone());
      },
      [&](std::size_t i, const Outputs& outputs) {
        const ActionFormer::Output output{
            .logits = outputs.stacked(0), .distances = outputs.stacked(1), .valid = outputs.stacked(2)};
        own[i] =
            labelled(detector, segments_in(detector, output, seconds[i], benchmark.videos[videos[i]].seconds),
                     benchmark.dataset->videos[videos[i]].id);
      });

  Detections detections;
  for (const auto& theirs : gather(cluster.world, own)) {
    for (std::size_t i = 0; i < videos.size(); ++i)
      std::ranges::copy(theirs[i], std::back_inserter(detections[videos[i]]));
  }
  return detections;
}

}  // namespace reelmark::tasks
