#include "tasks/tracks/query_points.hpp"

#include <ATen/ATen.h>

#include <algorithm>

namespace reelmark::tasks {
namespace {

constexpr int merge_rounds = 11;
constexpr double novel_below = 0.2;  // A centroid's best cosine with those of earlier frames.

at::Tensor unit(const at::Tensor& rows) { return rows / rows.norm(2, -1, true).clamp_min(1e-12); }

// One round of token merging, which takes a quarter off [tokens, D].
at::Tensor merged(const at::Tensor& tokens) {
  const at::Tensor even = tokens.slice(0, 0, std::nullopt, 2);
  const at::Tensor odd = tokens.slice(0, 1, std::nullopt, 2);
  const auto [scores, partners] = at::mm(unit(even), unit(odd).t()).max(1);
  const at::Tensor ranking = scores.argsort(/*stable=*/true, 0, /*descending=*/true);
  const at::Tensor absorbed = ranking.slice(0, 0, tokens.size(0) / 4);
  const at::Tensor targets = partners.index_select(0, absorbed);
  const at::Tensor sums = odd.index_add(0, targets, even.index_select(0, absorbed));
  const at::Tensor counts = targets.bincount({}, odd.size(0)) + 1;
  // Rounded as the authors round it: one swap in the next ranking changes every later round.
  const at::Tensor means = sums * counts.reciprocal().unsqueeze(1);
  return at::cat({even.index_select(0, ranking.slice(0, absorbed.size(0))), means});
}

// From [frames, patches, D] to unit vectors, [clusters, D].
at::Tensor centroids_of(const at::Tensor& tokens) {
  at::Tensor kept;
  for (at::Tensor frame : tokens.unbind()) {
    for (int round = 0; round < merge_rounds && frame.size(0) > 1; ++round) frame = merged(frame);
    frame = unit(frame);
    kept = kept.defined() ? at::cat({kept, frame.index({at::mm(frame, kept.t()).amax(1) < novel_below})})
                          : frame;
  }
  return kept;
}

}  // namespace

std::vector<QueryPoint> semantic_points(const at::Tensor& tokens, Size native, int points_per_cluster) {
  TORCH_CHECK(tokens.dim() == 4 && tokens.numel() > 0, "tokens must be [frames, rows, columns, D]");
  TORCH_CHECK(points_per_cluster > 0, "a cluster needs at least one point");
  // The work is small, and a GPU's scattered sums would differ from run to run.
  const at::Tensor grid = tokens.cpu();
  const at::Tensor centroids = centroids_of(grid.flatten(1, 2));
  const at::Tensor labels = at::matmul(unit(grid), centroids.t()).argmax(-1);

  std::vector<QueryPoint> points;
  for (int cluster = 0; cluster < centroids.size(0); ++cluster) {
    const at::Tensor owned = labels.eq(cluster).to(at::kByte);
    const int peak = owned.sum({1, 2}).argmax().item<int>();
    const at::Tensor mask =
        at::upsample_nearest2d(owned[peak].unsqueeze(0).unsqueeze(0), {native.height, native.width})
            .contiguous();
    for (const Pixel pixel : spread_over(mask.const_data_ptr<std::uint8_t>(), native, points_per_cluster)) {
      points.push_back({.frame = peak, .x = pixel.x, .y = pixel.y, .cluster = cluster});
    }
  }
  std::ranges::stable_sort(points, {}, &QueryPoint::frame);
  return points;
}

}  // namespace reelmark::tasks
