#include "models/positions.hpp"

#include <ATen/ATen.h>

#include "nn/context.hpp"

namespace reelmark::models {
namespace {

constexpr double max_period = 10000;

// All the sines, then all the cosines.
at::Tensor axis_table(std::int64_t count, std::int64_t width) {
  const at::Tensor exponents = at::arange(width / 2, at::kDouble) * 2 / width;
  const at::Tensor angles = at::arange(count, at::kDouble).unsqueeze(1) / at::pow(max_period, exponents);
  return at::cat({angles.sin(), angles.cos()}, 1);
}

// Tables are resized as [time, rows, columns, width].
at::Tensor resized_in_space(const at::Tensor& table, TokenGrid grid) {
  if (table.size(1) == grid.rows && table.size(2) == grid.columns) return table;
  return at::upsample_bicubic2d(table.permute({0, 3, 1, 2}), {grid.rows, grid.columns}, false)
      .permute({0, 2, 3, 1});
}

at::Tensor resized_in_time(const at::Tensor& table, TokenGrid grid) {
  if (table.size(0) == grid.time) return table;
  const at::Tensor lines = table.flatten(1).t().unsqueeze(0);
  return at::upsample_linear1d(lines, at::IntArrayRef(grid.time), false)
      .squeeze(0)
      .t()
      .unflatten(1, table.sizes().slice(1));
}

}  // namespace

at::Tensor flat_table(TokenGrid grid, std::int64_t width) {
  const at::Tensor channel = at::arange(width, at::kDouble);
  const at::Tensor odd = channel.remainder(2);
  const at::Tensor angles =
      at::arange(grid.count(), at::kDouble).unsqueeze(1) / at::pow(max_period, (channel - odd) / width);
  return at::where(odd == 1, angles.cos(), angles.sin());
}

at::Tensor factored_table(TokenGrid grid, std::int64_t width) {
  const auto along = [&](std::size_t axis, std::int64_t channels) {
    const std::array<std::int64_t, 4> whole = {grid.time, grid.rows, grid.columns, channels};
    std::array<std::int64_t, 4> shape = {1, 1, 1, channels};
    shape.at(axis) = whole.at(axis);
    return axis_table(whole.at(axis), channels).view(shape).expand(whole);
  };
  return at::cat({along(0, width / 4), along(2, width / 8 * 3), along(1, width / 8 * 3)}, 3).flatten(0, 2);
}

at::Tensor resampled_table(TokenGrid grid, std::int64_t width, TokenGrid trained) {
  const at::Tensor table =
      flat_table(trained, width).view({trained.time, trained.rows, trained.columns, width});
  return resized_in_time(resized_in_space(table, grid), grid).flatten(0, 2).contiguous();
}

at::Tensor clip_table(TokenGrid grid, const at::Tensor& space, const at::Tensor& time) {
  const std::int64_t side = std::llround(std::sqrt(space.size(0) - 1));
  const at::Tensor table = resized_in_space(space.slice(0, 1).reshape({1, side, side, -1}), grid);
  if (!time.defined()) return table.expand({grid.time, -1, -1, -1}).flatten(0, 2);
  const at::Tensor frames = time.reshape({time.size(1), 1, 1, -1});
  return (table + (grid.time == 1 ? frames.mean(0, true) : resized_in_time(frames, grid))).flatten(0, 2);
}

at::Tensor dinov2_table(TokenGrid grid, const at::Tensor& stored, double offset) {
  const at::Tensor cells = stored.slice(1, 1);
  const std::int64_t side = std::llround(std::sqrt(cells.size(1)));
  if (grid.rows == side && grid.columns == side) return cells.squeeze(0);
  const auto scale = [&](std::int64_t count) -> std::optional<double> {
    if (offset == 0) return std::nullopt;
    return (static_cast<double>(count) + offset) / static_cast<double>(side);
  };
  return at::upsample_bicubic2d(cells.unflatten(1, {side, side}).permute({0, 3, 1, 2}),
                                {grid.rows, grid.columns}, false, scale(grid.rows), scale(grid.columns))
      .permute({0, 2, 3, 1})
      .flatten(0, 2);
}

at::Tensor vjepa2_rotary_table(TokenGrid grid, std::int64_t head_width) {
  const std::int64_t per_axis = head_width / 6 * 2;
  const at::Tensor rates =
      at::pow(max_period, at::arange(per_axis / 2, at::kDouble) * -2 / per_axis).repeat(2);
  // Time, row and column each turn `per_axis` channels. The channels left over keep an angle of zero.
  const at::Tensor angles = at::zeros({grid.time, grid.rows, grid.columns, head_width}, at::kDouble);
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    angles.narrow(3, axis * per_axis, per_axis)
        .movedim(axis, 2)
        .copy_(at::arange(angles.size(axis), at::kDouble).outer(rates));
  }
  const at::Tensor signs = at::arange(head_width).remainder(2) * 2 - 1;
  return at::stack({angles.cos(), angles.sin() * signs}).flatten(1, 3);
}

at::Tensor TableCache::get(TokenGrid grid, c10::Device device,
                           const std::function<at::Tensor(TokenGrid)>& make) const {
  const std::scoped_lock lock(mutex_);
  at::Tensor& table = tables_[{grid.time, grid.rows, grid.columns, device.is_cpu() ? -1 : device.index()}];
  if (table.defined()) return table;
  const at::Tensor made = make(grid).to(device, at::kFloat).contiguous();
  nn::synchronise(device);  // Other threads will read it on streams of their own.
  return table = made;
}

}  // namespace reelmark::models
