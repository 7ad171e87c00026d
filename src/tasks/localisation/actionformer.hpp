#pragma once

#include "core/random.hpp"
#include "data/shapes.hpp"
#include "models/actionformer.hpp"
#include "reelmark/core/matrix.hpp"

// ActionFormer's training and decoding. Times are on its grid, where step i has its middle at i.
namespace reelmark::tasks {

// A video as the head sees it.
struct Timeline {
  Matrix features;
  std::vector<Event> events;
};

// Interpolates rows that each stand for `step` seconds to `length` rows that together stand for `seconds`.
Matrix resampled(const Matrix& rows, double step, double seconds, std::size_t length);

// Crops to a random 90 % or more, keeping events of which half remains. It retries if none does.
Timeline randomly_cropped(const Timeline& whole, RandomStream random);

// What each point of the pyramid should say of one video.
struct PointTargets {
  Matrix classes;    // [points, classes]: 0 or 1.
  Matrix distances;  // [points, 2], where there is a class.
};
PointTargets point_targets(std::span<const Event> events, std::size_t length, std::size_t classes);

// The focal loss is summed over the valid points, and the distance-IoU loss over those that have a class. The
// targets are stacked PointTargets.
at::Tensor focal_loss(const ActionFormer::Output& output, const at::Tensor& classes, double smoothing);
at::Tensor distance_iou_loss(const ActionFormer::Output& output, const at::Tensor& classes,
                             const at::Tensor& distances);

struct Detection {
  int label = 0;
  double score = 0;
  Segment when;
};

constexpr double min_detection_score = 0.001;

// Each level's `max_count` best detections in one video, without those no longer than `min_length`.
std::vector<Detection> candidates_in(const ActionFormer::Output& output, std::size_t length,
                                     std::size_t max_count, double min_length);

// The `max_count` best, in order. Each scales the scores of the rest of its class by exp(-tIoU^2 / sigma).
std::vector<Detection> soft_nms(std::span<const Detection> candidates, double sigma, std::size_t max_count);

constexpr double voting_overlap = 0.9;  // ActionFormer's, for ActivityNet.

// The mean of the candidates whose tIoU with `kept` is at least `min_overlap`, weighted by score x tIoU.
Segment voted(const Segment& kept, std::span<const Detection> candidates, double min_overlap);

}  // namespace reelmark::tasks
