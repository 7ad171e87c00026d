#include "models/positions.hpp"

#include <ATen/ATen.h>

#include <numbers>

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

enum class GridAxis : std::uint8_t { time, row, column };

// From [places, channels] along one axis to [time, rows, columns, channels].
at::Tensor along(GridAxis axis, const at::Tensor& table, TokenGrid grid) {
  std::array<std::int64_t, 4> shape = {1, 1, 1, table.size(1)};
  shape.at(static_cast<std::size_t>(axis)) = table.size(0);
  return table.view(shape).expand({grid.time, grid.rows, grid.columns, table.size(1)});
}

// The frequencies of a rotary code over this many channels, one for each pair.
at::Tensor rotary_rates(std::int64_t channels) {
  return at::pow(max_period, at::arange(channels / 2, at::kDouble) * -2 / channels);
}

// `angles` is [time, rows, columns, a head's width]. The first channel of a pair gets the negative sine.
at::Tensor rotary_from(const at::Tensor& angles, std::int64_t gap) {
  const at::Tensor signs = at::arange(angles.size(3)).floor_divide(gap).remainder(2) * 2 - 1;
  return at::stack({angles.cos(), angles.sin() * signs}).flatten(1, 3);
}

// Time, row and column each turn as many channels as there are `rates`. The rest keep an angle of zero.
at::Tensor jepa_rotary(TokenGrid grid, std::int64_t head_width, const at::Tensor& rates,
                       const at::Tensor& rows, const at::Tensor& columns) {
  const at::Tensor angles = at::cat(
      {along(GridAxis::time, at::arange(grid.time, at::kDouble).outer(rates), grid),
       along(GridAxis::row, rows.outer(rates), grid), along(GridAxis::column, columns.outer(rates), grid)},
      3);
  return rotary_from(at::constant_pad_nd(angles, {0, head_width - angles.size(3)}), 1);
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
  return at::cat({along(GridAxis::time, axis_table(grid.time, width / 4), grid),
                  along(GridAxis::column, axis_table(grid.columns, width / 8 * 3), grid),
                  along(GridAxis::row, axis_table(grid.rows, width / 8 * 3), grid)},
                 3)
      .flatten(0, 2);
}

at::Tensor vjepa_table(TokenGrid grid, std::int64_t width) {
  const std::int64_t part = (width + 5) / 6 * 2;
  return at::cat({along(GridAxis::time, axis_table(grid.time, part), grid),
                  along(GridAxis::row, axis_table(grid.rows, part), grid),
                  along(GridAxis::column, axis_table(grid.columns, part), grid)},
                 3)
      .flatten(0, 2)
      .slice(1, 0, width);
}

at::Tensor clip_table(TokenGrid grid, const at::Tensor& space, const at::Tensor& time) {
  const std::int64_t side = std::llround(std::sqrt(space.size(0) - 1));
  const at::Tensor table = resized_in_space(space.slice(0, 1).reshape({1, side, side, -1}), grid);
  if (!time.defined()) return table.expand({grid.time, -1, -1, -1}).flatten(0, 2);
  const at::Tensor frames = time.reshape({time.size(1), 1, 1, -1});
  return (table + (grid.time == 1 ? frames.mean(0, true) : resized_in_time(frames, grid))).flatten(0, 2);
}

at::Tensor square_table(TokenGrid grid, const at::Tensor& cells, Resampling how) {
  const std::int64_t side = std::llround(std::sqrt(cells.size(0)));
  if (grid.rows == side && grid.columns == side) return cells;
  const auto scale = [&](std::int64_t count) -> std::optional<double> {
    if (how.offset == 0) return std::nullopt;
    return (static_cast<double>(count) + how.offset) / static_cast<double>(side);
  };
  using Resize =
      at::Tensor (*)(const at::Tensor&, at::IntArrayRef, bool, std::optional<double>, std::optional<double>);
  const Resize bilinear =
      how.antialias ? Resize{at::_upsample_bilinear2d_aa} : Resize{at::upsample_bilinear2d};
  const Resize bicubic = how.antialias ? Resize{at::_upsample_bicubic2d_aa} : Resize{at::upsample_bicubic2d};
  const at::Tensor image = cells.unflatten(0, {1, side, side}).permute({0, 3, 1, 2});
  return (how.is_bilinear ? bilinear : bicubic)(image, {grid.rows, grid.columns}, false, scale(grid.rows),
                                                scale(grid.columns))
      .permute({0, 2, 3, 1})
      .flatten(0, 2);
}

at::Tensor trilinear_table(TokenGrid grid, const at::Tensor& cells, TokenGrid trained) {
  if (grid == trained) return cells;
  const at::Tensor volume =
      cells.t().unflatten(1, {trained.time, trained.rows, trained.columns}).unsqueeze(0);
  return at::upsample_trilinear3d(volume, {grid.time, grid.rows, grid.columns}, false)
      .squeeze(0)
      .flatten(1)
      .t();
}

at::Tensor resampled_table(TokenGrid grid, const at::Tensor& cells, TokenGrid trained) {
  const at::Tensor table = cells.unflatten(0, {trained.time, trained.rows, trained.columns});
  return resized_in_time(resized_in_space(table, grid), grid).flatten(0, 2).contiguous();
}

at::Tensor vjepa2_rotary_table(TokenGrid grid, std::int64_t head_width) {
  return jepa_rotary(grid, head_width, rotary_rates(head_width / 6 * 2).repeat(2),
                     at::arange(grid.rows, at::kDouble), at::arange(grid.columns, at::kDouble));
}

at::Tensor vjepa2_1_rotary_table(TokenGrid grid, std::int64_t head_width, std::int64_t side) {
  return jepa_rotary(grid, head_width, rotary_rates(head_width / 6 * 2).repeat_interleave(2),
                     at::linspace(0, side - 1, grid.rows, at::kDouble),
                     at::linspace(0, side - 1, grid.columns, at::kDouble));
}

at::Tensor dinov3_rotary_table(TokenGrid grid, const at::Tensor& periods) {
  const at::Tensor rates = 2 * std::numbers::pi / periods.to(at::kCPU, at::kDouble);
  // The patches' centres, in a frame that spans -1 to 1.
  const auto angles = [&](std::int64_t count) {
    return ((2 * at::arange(count, at::kDouble) + 1) / count - 1).outer(rates);
  };
  const at::Tensor half = at::cat(
      {along(GridAxis::row, angles(grid.rows), grid), along(GridAxis::column, angles(grid.columns), grid)},
      3);
  return rotary_from(at::cat({half, half}, 3), half.size(3));
}

at::Tensor perception_rotary_table(TokenGrid grid, std::int64_t head_width, std::int64_t first) {
  const at::Tensor rates = rotary_rates(head_width / 2).repeat_interleave(2);
  const auto angles = [&](std::int64_t count) {
    return (at::arange(count, at::kDouble) + first).outer(rates);
  };
  return rotary_from(at::cat({along(GridAxis::column, angles(grid.columns), grid),
                              along(GridAxis::row, angles(grid.rows), grid)},
                             3),
                     1);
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
