#include "tasks/localisation/actionformer.hpp"

#include <ATen/ATen.h>

#include <cmath>

namespace reelmark::tasks {
namespace {

constexpr double centre_radius = 1.5;  // In strides.
constexpr double same_length = 1e-3;
// Level i is responsible for the points whose farther end lies between reaches[i] and reaches[i + 1].
constexpr std::array<double, ActionFormer::levels + 1> reaches = {0, 4, 8, 16, 32, 64, 10000};

double span_length(const Event* event) { return event->when.end - event->when.start; }

bool answers_for(const Segment& when, double time, std::size_t level) {
  const double farther = std::max(time - when.start, when.end - time);
  return time > when.start && time < when.end &&
         std::abs(time - (when.start + when.end) / 2) < centre_radius * (1 << level) &&
         farther >= reaches.at(level) && farther <= reaches.at(level + 1);
}

double overlap(const Segment& a, const Segment& b) {
  const double both = std::min(a.end, b.end) - std::max(a.start, b.start);
  return both > 0 ? both / (std::max(a.end, b.end) - std::min(a.start, b.start)) : 0;
}

// The remaining detections of one class, of which there is at least one.
using ClassDetections = std::vector<Detection>;

void put_best_last(ClassDetections& rivals) {
  std::swap(*std::ranges::max_element(rivals, {}, &Detection::score), rivals.back());
}

}  // namespace

Matrix resampled(const Matrix& rows, double step, double seconds, std::size_t length) {
  Matrix grid(length, rows.columns);
  for (std::size_t i = 0; i < length; ++i) {
    const double time = (static_cast<double>(i) + 0.5) * seconds / static_cast<double>(length);
    const double place = std::clamp(time / step - 0.5, 0.0, static_cast<double>(rows.rows - 1));
    const auto before = static_cast<std::size_t>(place);
    const auto weight = static_cast<float>(place - std::floor(place));
    std::ranges::transform(rows.row(before), rows.row(std::min(before + 1, rows.rows - 1)),
                           grid.row(i).begin(),
                           [&](float first, float second) { return first + weight * (second - first); });
  }
  return grid;
}

Timeline randomly_cropped(const Timeline& whole, RandomStream random) {
  constexpr double min_share = 0.9;
  constexpr int max_tries = 200;
  const std::size_t rows = whole.features.rows;
  const auto shortest = static_cast<std::size_t>(std::lround(min_share * static_cast<double>(rows)));
  Timeline part{.features = Matrix(shortest + random.below(rows - shortest + 1), whole.features.columns)};
  const double end = static_cast<double>(part.features.rows) - 0.5;
  std::size_t first = 0;
  for (int tries = 0; tries < max_tries && part.events.empty(); ++tries) {
    first = random.below(rows - part.features.rows + 1);
    for (const auto& [label, when] : whole.events) {
      const Segment inside{.start = std::max(-0.5, when.start - static_cast<double>(first)),
                           .end = std::min(end, when.end - static_cast<double>(first))};
      if (2 * (inside.end - inside.start) >= when.end - when.start)
        part.events.push_back({.label = label, .when = inside});
    }
  }
  std::copy_n(whole.features.row(first).data(), part.features.values.size(), part.features.values.begin());
  return part;
}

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
  const at::Tensor probability = output.logits.sigmoid();
  const at::Tensor error = probability + targets - 2 * probability * targets;
  const at::Tensor weights = (alpha * targets + (1 - alpha) * (1 - targets)) * output.valid.unsqueeze(2);
  return (at::binary_cross_entropy_with_logits(output.logits, targets, {}, {}, at::Reduction::None) *
          error.square() * weights)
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

std::vector<Detection> candidates_in(const ActionFormer::Output& output, std::size_t length,
                                     std::size_t max_count, double min_length) {
  const at::Tensor all_scores = (output.logits[0].sigmoid() * output.valid[0].unsqueeze(1)).cpu();
  const at::Tensor all_distances = output.distances[0].cpu();
  const auto scores = all_scores.accessor<float, 2>();
  const auto distances = all_distances.accessor<float, 2>();
  std::vector<Detection> candidates;
  std::int64_t point = 0;
  for (int stride = 1; stride <= ActionFormer::coarsest_stride; stride *= 2) {
    std::vector<Detection> level;
    for (std::size_t step = 0; step < length; step += stride, ++point) {
      const Segment when{
          .start = static_cast<double>(step) - static_cast<double>(distances[point][0]) * stride,
          .end = static_cast<double>(step) + static_cast<double>(distances[point][1]) * stride};
      for (int label = 0; label < scores.size(1); ++label) {
        if (scores[point][label] > min_detection_score)
          level.push_back({.label = label, .score = scores[point][label], .when = when});
      }
    }
    if (level.size() > max_count) {
      std::ranges::nth_element(level, level.begin() + static_cast<std::ptrdiff_t>(max_count), std::greater{},
                               &Detection::score);
      level.resize(max_count);
    }
    std::ranges::copy_if(level, std::back_inserter(candidates), [&](const Detection& found) {
      return found.when.end - found.when.start > min_length;
    });
  }
  return candidates;
}

std::vector<Detection> soft_nms(std::span<const Detection> candidates, double sigma, std::size_t max_count) {
  std::map<int, ClassDetections> classes;
  for (const Detection& candidate : candidates) classes[candidate.label].push_back(candidate);
  for (auto& [label, rivals] : classes) put_best_last(rivals);
  std::vector<Detection> kept;
  while (kept.size() < max_count && !classes.empty()) {
    const auto leader =
        std::ranges::max_element(classes, {}, [](const auto& entry) { return entry.second.back().score; });
    ClassDetections& rivals = leader->second;
    kept.push_back(rivals.back());
    rivals.pop_back();
    for (Detection& rival : rivals) {
      if (const double shared = overlap(rival.when, kept.back().when); shared > 0)
        rival.score *= std::exp(-shared * shared / sigma);
    }
    std::erase_if(rivals, [](const Detection& rival) { return rival.score < min_detection_score; });
    if (rivals.empty()) {
      classes.erase(leader);
    } else {
      put_best_last(rivals);
    }
  }
  return kept;
}

Segment voted(const Segment& kept, std::span<const Detection> candidates, double min_overlap) {
  Segment sum{.end = 0};
  double total = 0;
  for (const auto& [label, score, when] : candidates) {
    const double shared = overlap(when, kept);
    if (shared < min_overlap) continue;
    const double weight = score * shared;
    sum = {.start = sum.start + weight * when.start, .end = sum.end + weight * when.end};
    total += weight;
  }
  return {.start = sum.start / total, .end = sum.end / total};
}

}  // namespace reelmark::tasks
