#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "reelmark/video/image.hpp"

// Which points of a video to track.
namespace reelmark::tasks {

struct QueryPoint {
  int frame;  // Its cluster's peak frame, an index into `tokens`.
  int x;
  int y;
  int cluster;
};

// Trokens' points: the patch tokens of a video are clustered, and each cluster's points are spread over its
// pixels in the frame where it is largest. A cluster with too few pixels gives them all.
// `tokens` is fp32 [frames, rows, columns, D], on any device. The order is by peak frame, then cluster.
std::vector<QueryPoint> semantic_points(const at::Tensor& tokens, Size native, int points_per_cluster = 16);

struct Pixel {
  int y;
  int x;
};

// Divides the nonzero pixels of a row-major mask into `count` groups, and gives the member of each that is
// nearest its centre; or every pixel, if there are fewer than `count`.
// The groups are those of scikit-learn's KMeans(count, random_state=42) on the pixels' (y, x).
// In a mask of a few dozen pixels two seeds may be exactly as good, and it may take the other one.
std::vector<Pixel> spread_over(const std::uint8_t* mask, Size size, int count);

}  // namespace reelmark::tasks
