#include "nn/ops/roi_align.hpp"
#include <ATen/ATen.h>

namespace reelmark::nn {
namespace {

// The samples are a grid and the interpolation is bilinear, so each axis is a matrix: [regions, bins, cells].
at::Tensor shares_along(std::span<const Region> regions, std::size_t axis, std::int64_t bins,
                        std::int64_t cells) {
  at::Tensor all = at::zeros({std::ssize(regions), bins, cells});
  auto shares = all.accessor<float, 3>();
  for (std::int64_t i = 0; i < std::ssize(regions); ++i) {
    const double start = regions[i].at(axis) - 0.5;
    const double bin = (regions[i].at(axis + 2) - regions[i].at(axis)) / static_cast<double>(bins);
    const auto samples = static_cast<std::int64_t>(std::ceil(bin));
    const auto count = static_cast<double>(samples);
    for (std::int64_t sample = 0; sample < bins * samples; ++sample) {
      const double at = start + (static_cast<double>(sample) + 0.5) * bin / count;
      if (at < -1 || at > static_cast<double>(cells)) continue;
      const double inside = std::clamp(at, 0.0, static_cast<double>(cells - 1));
      const auto low = static_cast<std::int64_t>(inside);
      const double beyond = inside - static_cast<double>(low);
      shares[i][sample / samples][low] += static_cast<float>((1 - beyond) / count);
      shares[i][sample / samples][std::min(low + 1, cells - 1)] += static_cast<float>(beyond / count);
    }
  }
  return all;
}

}  // namespace

at::Tensor roi_align(const at::Tensor& map, std::span<const Region> regions, std::int64_t bins) {
  const at::Tensor down = shares_along(regions, 1, bins, map.size(0)).to(map.options());
  const at::Tensor across = shares_along(regions, 0, bins, map.size(1)).to(map.options());
  return at::einsum("rjx,rixd->rijd", {across, at::einsum("riy,yxd->rixd", {down, map})});
}

}  // namespace reelmark::nn
