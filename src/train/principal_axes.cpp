#include "train/principal_axes.hpp"

#include <ATen/ATen.h>

#include "nn/ops/ops.hpp"

namespace reelmark::train {
namespace {

// Covers the rounding of products in fp32, since a variance that is too low makes a step unstable.
constexpr double variance_margin = 1e-5;

// Each feature's factor, from each one's variance.
at::Tensor scale_for(const at::Tensor& each, const at::Tensor& mean, bool standardise) {
  const at::Tensor stddev = (standardise ? each : each.mean().expand_as(each)).sqrt();
  // A feature that varies only by rounding is left out rather than blown up.
  return at::where(each.sqrt() > 1e-7 * mean[0].cpu().abs(), 1 / stddev, 0);
}

// The variances along the axes, and the axes with the scaling in them. Both are fp64, on the CPU.
std::pair<at::Tensor, at::Tensor> decomposed(const Moments& moments, bool standardise) {
  if (moments.covariance.defined()) {
    const at::Tensor covariance = moments.covariance.cpu();
    const at::Tensor scale = scale_for(covariance.diagonal(), moments.mean, standardise);
    const auto [values, vectors] = at::linalg_eigh(covariance * at::outer(scale, scale));
    return {values, vectors * scale.unsqueeze(1)};
  }
  // The examples' products with each other have the covariance's eigenvalues, less its zeros.
  at::Tensor rows = moments.centred.cpu().to(at::kDouble) / std::sqrt(moments.centred.size(0));
  const at::Tensor scale = scale_for(rows.square().sum(0), moments.mean, standardise);
  rows.mul_(scale);
  const auto [values, mixtures] = at::linalg_eigh(at::mm(rows, rows.t()));
  const at::Tensor inverse_lengths = at::where(values > 1e-10 * values.max(), values.rsqrt(), 0);
  return {values, at::mm(rows.t(), mixtures * inverse_lengths) * scale.unsqueeze(1)};
}

}  // namespace

Moments::Moments(const at::Tensor& features, std::span<const std::size_t> positions, std::size_t total,
                 const TensorSum& sum) {
  const std::int64_t width = features.size(1);
  const at::TensorOptions exact = features.options().dtype(at::kDouble);
  const at::Tensor sums = at::zeros({1, width}, exact);
  for (const at::Tensor& block : features.split(block_rows)) sums.add_(block.sum(0, true, at::kDouble));
  sum(sums);
  mean = sums.div_(static_cast<double>(total)).to(at::kFloat);

  if (std::cmp_less(total, width)) {
    const at::Tensor places = at::tensor(std::vector<std::int64_t>(positions.begin(), positions.end()));
    centred = at::zeros({static_cast<std::int64_t>(total), width}, features.options())
                  .index_copy_(0, places.to(features.device()), features - mean);
    sum(centred);
    return;
  }
  covariance = at::zeros({width, width}, exact);
  for (const at::Tensor& block : features.split(block_rows)) {
    const at::Tensor rows = block - mean;
    covariance.add_(nn::ops::matmul(rows.t(), rows));
  }
  sum(covariance);
  covariance.div_(static_cast<double>(total));
}

Basis::Basis(const at::Tensor& features, const Moments& moments, bool standardise, const TensorSum& sum,
             const Group& group) {
  const std::int64_t count = moments.centred.defined() ? moments.centred.size(0) : features.size(1);
  axes = at::zeros({features.size(1), count}, features.options());
  variances = at::zeros({count + 1}, features.options());
  // Only the root decomposes, since ranks could differ on the axes' signs. The sums then broadcast them.
  if (group.is_root()) {
    const auto [values, vectors] = decomposed(moments, standardise);
    axes.copy_(vectors);
    variances.copy_(at::constant_pad_nd(values.clamp_min(0) + variance_margin, {0, 1}, 1));
  }
  sum(axes);
  sum(variances);

  inputs = at::empty({features.size(0), count + 1}, features.options());
  inputs.select(1, count).fill_(1);
  for (std::int64_t row = 0; row < features.size(0); row += block_rows) {
    const at::Tensor centred = features.slice(0, row, row + block_rows) - moments.mean;
    inputs.slice(0, row, row + block_rows).narrow(1, 0, count).copy_(nn::ops::matmul(centred, axes));
  }
}

}  // namespace reelmark::train
