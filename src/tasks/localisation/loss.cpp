#include <ATen/ATen.h>
#include "tasks/localisation/actionformer.hpp"

namespace reelmark::tasks {

namespace {

constexpr double centre_radius = 1.5;  // In strides.
constexpr double same_length = 1e-3;
// A level answers for the points whose farther end lies between two of these.
constexpr std::array<double, ActionFormer::levels + 1> reaches = {0, 4, 8, 16, 32, 64, 10000};

double span_length(const Event* event) { return event->when.end - event->when.start; }

bool answers_for(const Segment& when, double time, std::size_t level) {
  const double farther = std::max(time - when.start, when.end - time);
  return time > when.start && time < when.end &&
         std::abs(time - (when.start + when.end) / 2) < centre_radius * (1 << level) &&
         farther >= reaches.at(level) && farther <= reaches.at(level + 1);
}

}  // namespace

PointTargets point_targets(std::span<const Event> events, std::size_t length, std::size_t classes) {
  const std::size_t points = 2 * length - length / ActionFormer::coarsest_stride;
  PointTargets targets{.classes = Matrix(points, classes), .distances = Matrix(points, 2)};
  std::size_t point = 0;
  std::vector<const Event*> own;
  for (std::size_t level = 0; level < ActionFormer::levels; ++level) {
    const int stride = 1 << level;
    for (std::size_t step = 0; step < length; step += stride, ++point) {
      const auto time = static_cast<double>(step);
      own.clear();
      for (const Event& event : events) {
        if (answers_for(event.when, time, level)) own.push_back(&event);
      }
      if (own.empty()) continue;
      const Event* shortest = std::ranges::min(own, {}, span_length);
      for (const Event* event : own) {
        if (span_length(event) <= span_length(shortest) + same_length)
          targets.classes.row(point)[event->label] = 1;
      }
      targets.distances.row(point)[0] = static_cast<float>((time - shortest->when.start) / stride);
      targets.distances.row(point)[1] = static_cast<float>((shortest->when.end - time) / stride);
    }
  }
  return targets;
}

at::Tensor focal_loss(const ActionFormer::Output& output, const at::Tensor& classes, double smoothing) {
  constexpr double alpha = 0.25;
  const at::Tensor targets = classes * (1 - smoothing) + smoothing / static_cast<double>(classes.size(2) + 1);
  const at::Tensor chance = output.logits.sigmoid();
  const at::Tensor miss = chance + targets - 2 * chance * targets;
  const at::Tensor weights = (alpha * targets + (1 - alpha) * (1 - targets)) * output.valid.unsqueeze(2);
  return (at::binary_cross_entropy_with_logits(output.logits, targets, {}, {}, at::Reduction::None) *
          miss.square() * weights)
      .sum();
}

at::Tensor distance_iou_loss(const ActionFormer::Output& output, const at::Tensor& classes,
                             const at::Tensor& distances) {
  // Both segments hold the point, so their union is also the least that encloses them.
  const at::Tensor both = at::minimum(output.distances, distances).sum(2);
  const at::Tensor either = at::maximum(output.distances, distances).sum(2);
  const at::Tensor errors = output.distances - distances;
  const at::Tensor between_centres = (errors.select(2, 1) - errors.select(2, 0)) / 2;
  const at::Tensor counts = output.valid & classes.any(2);
  const at::Tensor span = at::where(counts, either, 1);
  return ((1 - both / span + (between_centres / span).square()) * counts).sum();
}

}  // namespace reelmark::tasks
