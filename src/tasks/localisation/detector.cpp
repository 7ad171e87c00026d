#include "tasks/localisation/detector.hpp"
#include <ATen/ATen.h>
#include "dist/devices.hpp"
#include "nn/ops/matrices.hpp"
#include "core/bytes.hpp"

namespace reelmark {

namespace {

constexpr double shortest_seconds = 1e-3;  // The official evaluators can take an empty segment for a match.

// With the head's classes, in seconds.
std::vector<Detection> segments_in(const Detector& detector, HeadInputs::Grid grid,
                                   double annotated_seconds) {
  const LocalisationRecipe& recipe = detector.recipe;
  const at::Tensor features =
      as_tensor(grid.features, detector.weights.begin()->second.device()).unsqueeze(0);
  const at::Tensor valid = at::ones({1, features.size(1)}, features.options().dtype(at::kBool));
  const std::vector<Detection> candidates = candidates_in(recipe.head({detector.weights}, features, valid),
                                                          recipe.length, recipe.candidates, recipe.shortest);
  const auto time_at = [&](double position) {
    return std::clamp(grid.time_at(position), 0.0, annotated_seconds > 0 ? annotated_seconds : grid.seconds);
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

Detections detect(Detector detector, const HeadInputs::Reader& read, std::span<const std::size_t> videos,
                  const Cluster& cluster) {
  detector.weights = nn::moved_to(detector.weights, devices_of(cluster.placement)[0]);
  const EventBenchmark& benchmark = *detector.benchmark;
  struct Found {
    std::size_t video;
    Detection detection;
  };
  std::vector<Found> own;
  share_out({.activity = "localising", .unit = "videos", .items = videos.size()}, cluster.world,
            [&](std::size_t i, std::size_t /*worker*/) {
              const std::size_t video = videos[i];
              for (const Detection& detection :
                   labelled(detector, segments_in(detector, read(video), benchmark.videos[video].seconds),
                            benchmark.dataset->videos[video].id))
                own.push_back({.video = video, .detection = detection});
            });
  Detections detections;
  for (const std::size_t video : videos) detections.try_emplace(video);
  for (const std::string& part : cluster.world.gather_bytes(bytes_of(own))) {
    for (const Found& found : values_from<Found>(part)) detections[found.video].push_back(found.detection);
  }
  return detections;
}

}  // namespace reelmark
