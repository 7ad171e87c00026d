#pragma once

#include "core/kernels/product.hpp"

// Winograd's F(4, 3): four outputs of a three-tap filter from six products instead of twelve, along one
// axis or both. Tiles are evaluated at 0, ±near, ±far and infinity, multiplied there, and interpolated.
namespace reelmark::kernels::REELMARK_ISA {

// These points give less rounding error than the usual 1 and 2, and their powers are exact in fp32.
constexpr float near = 0.625F;
constexpr float far = 1.5F;
constexpr float near2 = near * near;
constexpr float far2 = far * far;

constexpr Index point_count(const Winograd& task) { return task.square ? 36 : 6; }
constexpr Index tiles_in_a_block(const Winograd& task) { return (task.square ? 4 : 16) * tile_rows; }
// The extra cache line keeps a tile's points out of each other's cache sets.
constexpr Index point_stride(const Winograd& task, Index channels) {
  return tiles_in_a_block(task) * channels + 16;
}

inline Index winograd_scratch(const Winograd& task) {
  return point_count(task) * (point_stride(task, task.inputs) + point_stride(task, panel_width));
}

inline void transform_taps(const double* taps, Index from, double* out, Index to) {
  constexpr double points[] = {0, near, -near, far, -far};
  for (const double point : points) {
    double divisor = 1;
    for (const double other : points) divisor *= other == point ? 1 : point - other;
    *out = (taps[0] + point * (taps[from] + point * taps[2 * from])) / divisor;
    out += to;
  }
  *out = taps[2 * from];
}

// As [panels of outputs, points, inputs, the panel's outputs].
inline void pack_winograd_weights(const Winograd& task, const float* kernel, float* packed) {
  const Index columns = task.square ? 3 : 1;
  for (Index panel = 0; panel < task.outputs; panel += panel_width) {
    const Index width = lesser(panel_width, task.outputs - panel);
    for (Index pair = 0; pair < task.inputs * width; ++pair) {
      const float* source = kernel + ((panel + pair % width) * task.inputs + pair / width) * 3 * columns;
      double taps[9];
      double down[18];
      double both[36];
      for (Index i = 0; i < 3 * columns; ++i) taps[i] = source[i];
      for (Index x = 0; x < columns; ++x) transform_taps(taps + x, columns, down + x, columns);
      for (Index y = 0; task.square && y < 6; ++y) transform_taps(down + 3 * y, 1, both + 6 * y, 1);
      for (Index point = 0; point < point_count(task); ++point)
        packed[point * task.inputs * width + pair] = static_cast<float>((task.square ? both : down)[point]);
    }
    packed += point_count(task) * task.inputs * width;
  }
}

// The input transform: six values become six, in place.
inline void evaluate(Floats* values, Index step) {
  Floats in[6];
  for (Index i = 0; i < 6; ++i) in[i] = values[i * step];
  const Floats near_even = multiply_add(-far2, in[2], in[4]);
  const Floats near_odd = multiply_add(-far2, in[1], in[3]);
  const Floats far_even = multiply_add(-near2, in[2], in[4]);
  const Floats far_odd = multiply_add(-near2, in[1], in[3]);
  values[0] = multiply_add(near2 * far2, in[0], multiply_add(-near2 - far2, in[2], in[4]));
  values[step] = multiply_add(near, near_odd, near_even);
  values[2 * step] = multiply_add(-near, near_odd, near_even);
  values[3 * step] = multiply_add(far, far_odd, far_even);
  values[4 * step] = multiply_add(-far, far_odd, far_even);
  values[5 * step] = multiply_add(near2 * far2, in[1], multiply_add(-near2 - far2, in[3], in[5]));
}

// The output transform: six values become the first four, in place.
inline void interpolate(Floats* values, Index step) {
  const Floats near_even = values[step] + values[2 * step];
  const Floats near_odd = values[step] - values[2 * step];
  const Floats far_even = values[3 * step] + values[4 * step];
  const Floats far_odd = values[3 * step] - values[4 * step];
  values[0] += near_even + far_even;
  values[step] = multiply_add(near, near_odd, far * far_odd);
  values[2 * step] = multiply_add(near2, near_even, far2 * far_even);
  values[3 * step] =
      multiply_add(near2 * near, near_odd, multiply_add(far2 * far, far_odd, values[5 * step]));
}

// Four rows of the output, by four columns or one.
template <bool Square>
class Tile {
 public:
  static constexpr Index out_columns = Square ? 4 : 1;
  static constexpr Index in_columns = Square ? 6 : 1;
  // A square kernel's weights outgrow the cache, so a block's four products fetch the next panel.
  static constexpr Index ahead = Square ? panel_width / 4 : 0;

  static Index count(const Winograd& task) {
    return task.planes * parts_of(task.rows, 4) * parts_of(task.columns, out_columns);
  }

  Tile(const Winograd& task, Index index) : task_(task) {
    const Index across = parts_of(task.columns, out_columns);
    const Index down = parts_of(task.rows, 4);
    left_ = index % across * out_columns;
    top_ = index / across % down * 4;
    plane_ = index / across / down;
  }

  void read(float* points, Index stride) const {
    Index pixels[6 * in_columns];
    for (Index i = 0; i < 6 * in_columns; ++i)
      pixels[i] = pixel(i / in_columns - 1, i % in_columns - (Square ? 1 : 0));
    const float* in = task_.in;
    const Index channels = task_.inputs;
    for (Index channel = 0; channel < channels; channel += lanes) {
      Floats values[6 * in_columns];
#pragma GCC unroll 6
      for (Index x = 0; x < in_columns; ++x) {
#pragma GCC unroll 6
        for (Index i = x; i < 6 * in_columns; i += in_columns)
          values[i] = pixels[i] < 0 ? Floats{} : load(in + pixels[i] * channels + channel);
        evaluate(values + x, in_columns);
      }
#pragma GCC unroll 6
      for (Index row = 0; row < 6 * in_columns; row += in_columns) {
        if constexpr (Square) evaluate(values + row, 1);
        for (Index i = row; i < row + in_columns; ++i) store(values[i], points + i * stride + channel);
      }
    }
  }

  // `points` holds `width` channels, from `first` on.
  void write(const float* points, Index stride, Index first, Index width) const {
    Index pixels[4 * out_columns];
    for (Index i = 0; i < 4 * out_columns; ++i) pixels[i] = pixel(i / out_columns, i % out_columns);
    float* out = task_.out;
    const float* residual = task_.residual;
    const Index channels = task_.outputs;
    const Floats floor = splat(task_.relu ? 0 : -__builtin_inff());
    for (Index channel = 0; channel < width; channel += lanes) {
      Floats values[6 * in_columns];
#pragma GCC unroll 6
      for (Index x = 0; x < in_columns; ++x) {
        for (Index i = x; i < 6 * in_columns; i += in_columns)
          values[i] = load(points + i * stride + channel);
        interpolate(values + x, in_columns);
      }
      const Floats bias = load(task_.bias + first + channel);
#pragma GCC unroll 4
      for (Index y = 0; y < 4; ++y) {
        if constexpr (Square) interpolate(values + y * in_columns, 1);
#pragma GCC unroll 4
        for (Index x = 0; x < out_columns; ++x) {
          if (pixels[y * out_columns + x] < 0) continue;
          const Index at = pixels[y * out_columns + x] * channels + first + channel;
          const Floats sum = values[y * in_columns + x] + bias;
          store(greater(floor, residual != nullptr ? sum + load(residual + at) : sum), out + at);
        }
      }
    }
  }

  // Fetches a panel of channels, from `first` on, of the pixels that the tile covers.
  void prefetch(const float* picture, Index channels, Index first) const {
    const Index width = lesser(panel_width, channels - first);
    for (Index i = 0; i < 4 * out_columns; ++i) {
      const Index at = pixel(i / out_columns, i % out_columns);
      for (Index channel = 0; at >= 0 && channel < width; channel += line_floats)
        __builtin_prefetch(picture + at * channels + first + channel, 0, 2);
    }
  }

 private:
  // Negative outside the picture.
  Index pixel(Index down, Index across) const {
    const Index y = top_ + down;
    const Index x = left_ + across;
    const bool inside = y >= 0 && y < task_.rows && x >= 0 && x < task_.columns;
    return inside ? (plane_ * task_.rows + y) * task_.columns + x : -1;
  }

  const Winograd& task_;
  Index plane_;
  Index top_;
  Index left_;
};

// Pictures outgrow the cache, so each product fetches a part of what the transforms will need: one tile of
// its block's output, and one of the next block's input. The row of tiles above that has been read already.
template <class Tiles>
inline void prefetch_pictures(const Winograd& task, Index tile, Index panel) {
  Tiles(task, tile).prefetch(task.out, task.outputs, panel);
  const Index later = tile + tiles_in_a_block(task) + parts_of(task.columns, 4);
  if (later < Tiles::count(task)) Tiles(task, later).prefetch(task.in, task.inputs, panel);
}

// A block of tiles at a time, so that their points stay in the cache.
template <class Tiles>
inline void convolve_tiles(const Winograd& task) {
  const Index in_stride = point_stride(task, task.inputs);
  const Index out_stride = point_stride(task, panel_width);
  float* in_points = task.scratch;
  float* out_points = in_points + point_count(task) * in_stride;
  for (Index first = 0; first < Tiles::count(task); first += tiles_in_a_block(task)) {
    const Index tiles = lesser(tiles_in_a_block(task), Tiles::count(task) - first);
    for (Index i = 0; i < tiles; ++i) Tiles(task, first + i).read(in_points + i * task.inputs, in_stride);
    const float* weights = task.weights;
    for (Index panel = 0; panel < task.outputs; panel += panel_width) {
      const Index width = lesser(panel_width, task.outputs - panel);
      for (Index point = 0; point < point_count(task); ++point, weights += task.inputs * width) {
        if (task.square && point < tiles) prefetch_pictures<Tiles>(task, first + point, panel);
        multiply<Tiles::ahead>({.a = in_points + point * in_stride,
                                .a_row_stride = task.inputs,
                                .a_depth_stride = 1,
                                .b = weights,
                                .c = out_points + point * out_stride,
                                .depth = task.inputs},
                               tiles, width / lanes);
      }
      for (Index i = 0; i < tiles; ++i)
        Tiles(task, first + i).write(out_points + i * width, out_stride, panel, width);
    }
  }
}

inline void convolve(const Winograd& task) {
  (task.square ? convolve_tiles<Tile<true>> : convolve_tiles<Tile<false>>)(task);
}

}  // namespace reelmark::kernels::REELMARK_ISA
