#include "train/basis.hpp"

#include "nn/ops/ops.hpp"

namespace reelmark::train {
namespace {

// Covers the rounding of products in fp32, since a variance that is too low makes a step unstable.
constexpr double variance_margin = 1e-5;

}  // namespace

Moments::Moments(const at::Tensor& features, std::size_t total, const TensorSum& sum) {
  const std::int64_t width = features.size(1);
  const at::TensorOptions exact = features.options().dtype(at::kDouble);
  const at::Tensor sums = at::zeros({1, width}, exact);
  for (const at::Tensor& block : features.split(block_rows)) sums.add_(block.sum(0, true, at::kDouble));
  sum(sums);
  mean = sums.div_(static_cast<double>(total)).to(at::kFloat);

  covariance = at::zeros({width, width}, exact);
  for (const at::Tensor& block : features.split(block_rows)) {
    const at::Tensor centred = block - mean;
    covariance.add_(nn::ops::matmul(centred.t(), centred));
  }
  sum(covariance);
  covariance.div_(static_cast<double>(total));
}

Basis::Basis(const at::Tensor& features, const Moments& moments, bool standardise, const TensorSum& sum,
             const Group& group) {
  const std::int64_t width = features.size(1);
  axes = at::zeros({width, width}, features.options());
  variances = at::zeros({width + 1}, features.options());
  // Only the root decomposes, since ranks could differ on the axes' signs. The sums then broadcast them.
  if (group.is_root()) {
    const at::Tensor covariance = moments.covariance.cpu();
    const at::Tensor each = covariance.diagonal();
    const at::Tensor stddev = (standardise ? each : each.mean().expand_as(each)).sqrt();
    // A feature that varies only by rounding is left out rather than blown up.
    const at::Tensor scale = at::where(each.sqrt() > 1e-7 * moments.mean[0].cpu().abs(), 1 / stddev, 0);
    const auto [values, vectors] = at::linalg_eigh(covariance * at::outer(scale, scale));
    axes.copy_(vectors * scale.unsqueeze(1));
    variances.copy_(at::constant_pad_nd(values.clamp_min(0) + variance_margin, {0, 1}, 1));
  }
  sum(axes);
  sum(variances);

  inputs = at::empty({features.size(0), width + 1}, features.options());
  inputs.select(1, width).fill_(1);
  for (std::int64_t row = 0; row < features.size(0); row += block_rows) {
    const at::Tensor centred = features.slice(0, row, row + block_rows) - moments.mean;
    inputs.slice(0, row, row + block_rows).narrow(1, 0, width).copy_(nn::ops::matmul(centred, axes));
  }
}

}  // namespace reelmark::train
