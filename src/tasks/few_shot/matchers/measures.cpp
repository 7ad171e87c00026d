#include "tasks/few_shot/matchers/measures.hpp"

#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

#include <numbers>

#include "core/kernels/kernels.hpp"
#include "nn/ops/ops.hpp"

namespace reelmark::tasks {
namespace {

at::Tensor align_by_kernel(const at::Tensor& costs, double lambda) {
  at::Tensor pairs = costs.reshape({costs.size(0), costs.size(1), -1});
  if (pairs.stride(2) != 1) pairs = pairs.contiguous();
  at::Tensor distances = at::empty(costs.sizes().slice(2));
  std::vector<float> scratch(16 * pairs.size(0));
  kernels::best().align({.costs = pairs.const_data_ptr<float>(),
                         .rows = pairs.size(0),
                         .row_stride = pairs.stride(0),
                         .columns = pairs.size(1),
                         .column_stride = pairs.stride(1),
                         .pairs = pairs.size(2),
                         .lambda = static_cast<float>(lambda),
                         .out = distances.data_ptr<float>(),
                         .scratch = scratch.data()});
  return distances;
}

}  // namespace

Similarity cosine(double epsilon) {
  return [epsilon](const at::Tensor& queries, const at::Tensor& supports) {
    const auto lengths = [](const at::Tensor& features) {
      return features.norm(2, -1, true).clamp_min(1e-12);
    };
    return queries.bmm(supports.mT()) / (lengths(queries) * lengths(supports).mT() + epsilon);
  };
}

at::Tensor minus_distance(const at::Tensor& queries, const at::Tensor& supports) {
  return -(queries.unsqueeze(2) - supports.unsqueeze(1)).norm(2, -1);
}

Matcher feature_matcher(const at::Tensor& features, const Similarity& similarity, Matcher::Shots shots) {
  const auto logits = [=](const EpisodeBatch& batch) {
    const at::Tensor queries = at::embedding(features, batch.query.to(features.device()));
    const at::Tensor supports = at::embedding(features, batch.support.to(features.device()));
    if (shots == Matcher::Shots::otherwise) return similarity(queries, supports.mean(2));
    const at::Tensor each = similarity(queries, supports.flatten(1, 2)).unflatten(2, {supports.size(1), -1});
    return shots == Matcher::Shots::best ? each.amax(3) : each.mean(3);
  };
  return {.logits = logits, .floats_per_pair = features.size(1), .shots = shots};
}

// The published code sums over the frames, although the method's name says mean.
at::Tensor hausdorff_distance(const at::Tensor& costs) { return costs.amin(1).sum(0) + costs.amin(0).sum(0); }

// In units of -lambda a soft minimum is a log-sum-exp, which cannot underflow. After the first, a column
// depends only on the one before it, so its rows are worked out together.
at::Tensor alignment_distance(const at::Tensor& costs, double lambda) {
  if (nn::ops::uses_kernels(costs.options())) return align_by_kernel(costs, lambda);
  const std::int64_t rows = costs.size(0);
  const at::Tensor two_free_starts = at::full({}, std::numbers::ln2, costs.options());
  at::Tensor column = (costs.select(1, 0) / -lambda).contiguous();
  for (std::int64_t row = 1; row < rows; ++row)
    column[row].add_(at::logaddexp(column[row - 1], two_free_starts));
  for (std::int64_t j = 1; j < costs.size(1); ++j) {
    column.slice(0, 1).copy_(at::logaddexp(column.slice(0, 0, -1), column.slice(0, 1)));
    column.add_(costs.select(1, j), -1 / lambda);
  }
  // Every row but the last has two ways into the free column at the end.
  column.slice(0, 0, -1).add_(std::numbers::ln2);
  return -lambda * column.logsumexp(0);
}

Matcher frame_matcher(const at::Tensor& frames, nn::ops::FrameRule rule, bool averages_features,
                      const SequenceDistance& distance) {
  if (frames.size(1) == 1)
    spdlog::warn(
        "the features have one position in time, so there are no frames to align; give the view more frames");
  const auto bank = std::make_shared<const nn::ops::FrameBank>(frames, rule);
  const auto logits = [=](const EpisodeBatch& batch) {
    if (averages_features) return -distance(bank->costs(batch.query, batch.support));
    const at::Tensor each = distance(bank->costs(batch.query, batch.support.flatten(1).unsqueeze(2)));
    return -each.unflatten(2, {batch.support.size(1), -1}).mean(3);
  };
  return {.logits = logits,
          .floats_per_pair = bank->floats_per_pair(),
          .shots = averages_features ? Matcher::Shots::otherwise : Matcher::Shots::mean};
}

}  // namespace reelmark::tasks
