// OTAM: the soft minimum over order-keeping alignments of two videos' frames, in both directions.
#include <ATen/ATen.h>

#include <numbers>

#include "core/kernels/kernels.hpp"
#include "nn/ops/ops.hpp"
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

class Otam final : public Method {
 public:
  explicit Otam(const Options& given)
      : Method(given),
        form_(options.choice("form", "original", {"original", "clip_fsar"},
                             "Which published code's defaults are taken.")),
        lambda_(options.with_default("0.1, or 0.5 for `clip_fsar`")
                    .number("lambda", form_ == "original" ? 0.1 : 0.5, {1e-6, 1e6},
                            "The temperature of the soft minimum over alignments.")),
        average_(options.with_default("`distances`, or `features` for `clip_fsar`")
                     .choice("average", form_ == "original" ? "distances" : "features",
                             {"distances", "features"},
                             "Whether a class is as far as the mean of its examples' `distances`, or as the "
                             "mean of their `features`.")) {}

  Needs needs() const override { return {.steps = true}; }

  Matcher set_up(const EpisodeContext& context) const override {
    return frame_matcher(context.steps(), {.epsilon = video_cosine_epsilon}, average_ == "features",
                         [lambda = lambda_](const at::Tensor& costs) {
                           return alignment_distance(costs, lambda) +
                                  alignment_distance(costs.transpose(0, 1), lambda);
                         });
  }

 private:
  std::string form_;
  double lambda_;
  std::string average_;
};

at::Tensor by_kernel(const at::Tensor& costs, double lambda) {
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

// In units of -lambda a soft minimum is a log-sum-exp, which cannot underflow. After the first, a column
// depends only on the one before it, so its rows are worked out together.
at::Tensor alignment_distance(const at::Tensor& costs, double lambda) {
  if (nn::ops::uses_kernels(costs.options())) return by_kernel(costs, lambda);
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

MatcherKind otam_kind() {
  return {.name = "otam",
          .summary = "Aligns two videos' frames while keeping their order.",
          .make = make_as<Otam>};
}

}  // namespace reelmark::tasks
