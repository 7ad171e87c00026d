#include "models/relative_bias.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {
namespace {

// Where BEiT puts a table's offsets, from -stored to stored, among those from -wanted to wanted. Their gaps
// grow geometrically, so that near offsets keep their values. The bounds and the tolerance are its authors'.
at::Tensor stretched_offsets(std::int64_t stored, std::int64_t wanted) {
  double low = 1.01;
  double high = 1.5;
  double ratio = 0;
  const auto reach = [&](std::int64_t steps) { return (std::pow(ratio, steps) - 1) / (ratio - 1); };
  while (high - low > 1e-6) {
    ratio = (low + high) / 2;
    (reach(stored) > static_cast<double>(wanted) ? high : low) = ratio;
  }
  std::vector<double> offsets;
  for (std::int64_t i = -stored; i <= stored; ++i) offsets.push_back(i < 0 ? -reach(-i) : reach(i));
  return at::tensor(offsets);
}

// The matrix [wanted offsets, stored offsets] of SciPy's cubic spline, which has no knot at the second point
// from either end, and is constant beyond the ends.
at::Tensor offset_spline(std::int64_t stored, std::int64_t wanted) {
  if (stored == wanted) return at::eye(2 * stored + 1, at::kDouble);
  const at::Tensor points = stretched_offsets(stored, wanted);
  const double end = std::max(1.0, points[-1].item<double>());
  const at::Tensor powers = at::arange(std::min<std::int64_t>(4, points.size(0)), at::kDouble);
  const at::Tensor knots = points.slice(0, 2, -2) / end;
  const auto basis = [&](const at::Tensor& offsets) {
    const at::Tensor x = (offsets / end).clamp(-1, 1).unsqueeze(1);
    return at::cat({x.pow(powers), (x - knots).relu().pow(3)}, 1);
  };
  return at::linalg_solve(basis(points), basis(at::arange(-wanted, wanted + 1, at::kDouble)), /*left=*/false);
}

at::Tensor resampled_bias_table(const at::Tensor& table, TokenGrid grid, const TableCache& splines) {
  const std::int64_t side = std::llround(std::sqrt(table.size(0) - 3));
  if (side == 2 * grid.rows - 1 && side == 2 * grid.columns - 1) return table;
  const auto along = [&](std::int64_t patches) {
    const auto make = [](TokenGrid sizes) { return offset_spline(sizes.columns, sizes.rows); };
    // It is copied, because autograd cannot save a tensor that was made in inference mode.
    return splines.get({.rows = patches - 1, .columns = side / 2}, table.device(), make)
        .to(table.scalar_type(), false, /*copy=*/true);
  };
  const at::Tensor resampled = at::einsum("yr,xc,rch->yxh", {along(grid.rows), along(grid.columns),
                                                             table.slice(0, 0, -3).view({side, side, -1})});
  return at::cat({resampled.flatten(0, 1), table.slice(0, -3)});
}

}  // namespace

at::Tensor relative_position_bias(const at::Tensor& table, TokenGrid grid, const TableCache& splines) {
  const at::Tensor values = resampled_bias_table(table, grid, splines);
  const auto offsets = [&](std::int64_t count) {
    const at::Tensor places = at::arange(count, at::device(table.device()).dtype(at::kLong));
    return places.unsqueeze(1) - places + (count - 1);
  };
  const at::Tensor among_patches =
      offsets(grid.rows).view({grid.rows, 1, grid.rows, 1}) * (2 * grid.columns - 1) +
      offsets(grid.columns).view({1, grid.columns, 1, grid.columns});
  // The last rows are for the class token as the query, as the key, and as both.
  const std::int64_t last = values.size(0) - 1;
  const at::Tensor index =
      at::constant_pad_nd(among_patches.view({grid.rows * grid.columns, -1}), {1, 0, 1, 0}, last - 1);
  index[0].fill_(last - 2);
  index[0].slice(0, 0, 1).fill_(last);
  return at::embedding(values, index).permute({2, 0, 1}).contiguous();
}

}  // namespace reelmark::models
