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

// A random nine tenths or more, with the events of which half remains. It tries to keep one.
Timeline randomly_cropped(const Timeline& whole, RandomStream random);

// What each point of the pyramid should say of one video.
struct PointTargets {
  Matrix classes;    // [points, classes]: 0 or 1.
  Matrix distances;  // [points, 2], where there is a class.
};
PointTargets point_targets(std::span<const Event> events, std::size_t length, std::size_t classes);

// Sums over the valid points, and over those of them that have a class. The targets are batches of the above.
at::Tensor focal_loss(const ActionFormer::Output& output, const at::Tensor& classes, double smoothing);
at::Tensor distance_iou_loss(const ActionFormer::Output& output, const at::Tensor& classes,
                             const at::Tensor& distances);

struct Detection {
  int label = 0;
  double score = 0;
  Segment when;
};

constexpr double min_detection_score = 0.001;

// From the output for one video: those among each level's `most` best that are longer than `shortest`.
std::vector<Detection> candidates_in(const ActionFormer::Output& output, std::size_t length, std::size_t most,
                                     double shortest);

// The `most` best, in order, after each has scaled the rest of its class by exp(-tIoU^2 / sigma).
std::vector<Detection> soft_nms(std::span<const Detection> candidates, double sigma, std::size_t most);

constexpr double voting_overlap = 0.9;  // ActionFormer's, for ActivityNet.

// The mean, weighted by score times tIoU, of the candidates that overlap `kept` by a tIoU of `least` or more.
Segment voted(const Segment& kept, std::span<const Detection> candidates, double least);

}  // namespace reelmark::tasks
