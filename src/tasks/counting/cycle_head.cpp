#include "tasks/counting/cycle_head.hpp"
#include <ATen/ATen.h>
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::int64_t anchors = cycle_anchors.size();
constexpr double offset_weight = 50;

at::Tensor by_side(const at::Tensor& outputs) { return outputs.to(at::kFloat).view({-1, 2, 3, anchors}); }

}  // namespace

Names cycle_output_names() {
  Names names;
  for (const char* side : {"left", "right"}) {
    for (const char* part : {"against", "for", "offset"}) {
      for (const double anchor : cycle_anchors) names.push_back(fmt::format("{} {} {}", side, part, anchor));
    }
  }
  return names;
}

std::vector<CyclePredictions> predictions_from(const at::Tensor& outputs) {
  const at::Tensor all = by_side(outputs.detach()).cpu();
  if (!all.isfinite().all().item<bool>())
    fail("the counting head gives NaN or infinity; lower the learning rate, or use bf16");
  const auto values = all.accessor<float, 4>();
  std::vector<CyclePredictions> predictions(all.size(0));
  for (std::int64_t i = 0; i < all.size(0); ++i) {
    for (const int side : {0, 1}) {
      const auto parts = values[i][side];
      for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
        predictions[i].at(side).confidence.at(anchor) =
            1 / (1 + std::exp(double{parts[0][anchor]} - parts[1][anchor]));
        predictions[i].at(side).offset.at(anchor) = parts[2][anchor];
      }
    }
  }
  return predictions;
}

at::Tensor cycle_loss(const at::Tensor& outputs, std::span<const Cycles> guesses,
                      std::span<const std::array<int, 2>> truths) {
  std::vector<double> ratios;  // Of the truth to each anchor's length.
  for (std::size_t i = 0; i < guesses.size(); ++i) {
    for (const std::size_t side : {0, 1}) {
      for (const double anchor : cycle_anchors)
        ratios.push_back(truths[i].at(side) / (anchor * guesses[i].length(side)));
    }
  }
  const at::Tensor ratio = at::tensor(ratios).view({-1, 2, anchors}).to(outputs.device());
  const at::Tensor known = (ratio > 0).to(at::kFloat);
  const at::Tensor positive = ((ratio >= 0.5) & (ratio <= 2)).to(at::kFloat);
  const std::vector<at::Tensor> parts = by_side(outputs).unbind(2);
  const at::Tensor surprise =
      at::binary_cross_entropy_with_logits(parts[1] - parts[0], positive, known, {}, at::Reduction::None);
  const at::Tensor miss =
      at::smooth_l1_loss(parts[2], ratio.clamp(0.5, 2).log().to(at::kFloat), at::Reduction::None) * positive;
  return (surprise.sum(at::IntArrayRef{0, 2}) / known.sum(at::IntArrayRef{0, 2}).clamp_min(1) +
          offset_weight * miss.mean(at::IntArrayRef{0, 2}))
      .sum();
}

}  // namespace reelmark::tasks
