#pragma once

#include <ATen/core/Tensor.h>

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

// The side x side grid that CoTracker's predictor makes, row by row, as fp32 [side * side, (x, y)] in native
// pixels.
at::Tensor grid_points(int side, Size native);

}  // namespace reelmark::tasks
