#pragma once

#include "core/kernels/product.hpp"
#include "core/kernels/windows.hpp"

// A block of the input stays in the second-level cache while the weights pass by, a panel at a time.
namespace reelmark::kernels::REELMARK_ISA {

constexpr Index block_depth = 384;  // In words.
constexpr Index block_inputs = block_depth * word_values;
constexpr Index block_tiles = 24;

// As [blocks of inputs, panels of outputs, the block's words, the panel's outputs], and then the bias.
inline Index dense_weight_count(const Dense& task) {
  return (word_count(task.inputs) + 1) * parts_of(task.outputs, panel_width) * panel_width;
}

inline void pack_dense_weights(const Dense& task, const float* weights, const float* bias, float* packed) {
  const Index padded = parts_of(task.outputs, panel_width) * panel_width;
  for (Index first = 0; first < task.inputs; first += block_inputs) {
    const Index inputs = lesser(block_inputs, task.inputs - first);
    const Index depth = word_count(inputs);
    for (Index output = 0; output < padded; ++output) {
      float words[block_depth] = {};
      if (output < task.outputs) copy_as_words(weights + output * task.inputs + first, inputs, words);
      float* column = packed + output / panel_width * panel_width * depth + output % panel_width;
      for (Index k = 0; k < depth; ++k) column[k * panel_width] = words[k];
    }
    packed += padded * depth;
  }
  for (Index output = 0; output < padded; ++output) packed[output] = output < task.outputs ? bias[output] : 0;
}

inline void pack_dense_matrix(const Dense& task, const float* matrix, Index stride, Index columns,
                              float* packed) {
  const Index padded = parts_of(task.outputs, panel_width) * panel_width;
  for (Index first = 0; first < task.inputs; first += block_depth) {
    const Index depth = lesser(block_depth, task.inputs - first);
    for (Index k = 0; k < depth; ++k) {
      const float* row = matrix + (first + k) * stride;
      for (Index output = 0; output < padded; output += panel_width) {
        float* to = packed + output * depth + k * panel_width;
        if (output + panel_width <= columns) {
          __builtin_memcpy(to, row + output, panel_width * sizeof(float));
        } else {
          for (Index i = 0; i < panel_width; ++i) to[i] = output + i < columns ? row[output + i] : 0;
        }
      }
    }
    packed += padded * depth;
  }
  for (Index output = 0; output < padded; ++output) packed[output] = 0;
}

// The extra line keeps a tile's rows out of each other's cache sets.
constexpr Index block_stride = block_depth + line_floats;

inline Index dense_scratch(const Dense& /*task*/) { return block_tiles * tile_rows * block_stride; }

// x Φ(x), within 3e-7 and rounding. The polynomial is log2 Φ(-|x|).
inline Floats gelu(Floats x) {
  const Floats size = -greater(splat(-6), -greater(x, -x));
  Floats tail = splat(2.6573506e-05F);
  tail = multiply_add(tail, size, splat(-0.000711012907F));
  tail = multiply_add(tail, size, splat(0.0078856768F));
  tail = multiply_add(tail, size, splat(-0.0531052176F));
  tail = multiply_add(tail, size, splat(-0.459001827F));
  tail = multiply_add(tail, size, splat(-1.15112768F));
  tail = multiply_add(tail, size, splat(-1));
  return multiply_add(-size, two_to_the(tail), greater(Floats{}, x));
}

// One panel of weights, on some rows of one block of the input.
struct DensePanel {
  const float* in;
  Index in_stride;
  const float* weights;
  Index depth;
  const float* bias;     // Null except in the first block.
  const float* earlier;  // The residual or the earlier blocks' sums. May be null.
  float* out;
  Index stride;  // The row stride of `earlier` and of the output.
  Index width;
  bool gelu;
  bool relu;
};

// Only the last panel can be narrow.
template <Index Rows, bool Narrow>
inline void dense_tile(const DensePanel& panel, Index row) {
  const auto place = [&](Index i) {
    return (row + i / panel_vectors) * panel.stride + i % panel_vectors * lanes;
  };
  for (Index i = 0; i < Rows * panel_vectors; i += line_floats / lanes) {
    __builtin_prefetch(panel.out + place(i), 1);
    if (panel.earlier != nullptr) __builtin_prefetch(panel.earlier + place(i));
  }
  Floats sums[Rows * panel_vectors];
  // Each tile prefetches a part of the next panel.
  constexpr Index ahead = 4;
  const float* next = panel.weights + (panel_width + row / tile_rows * ahead % panel_width) * panel.depth;
  sum_products<Rows, panel_vectors, ahead>(panel.in + row * panel.in_stride, panel.in_stride, 1,
                                           panel.weights, panel.depth, next, sums);
  const DensePanel copy = panel;  // A copy, which the stores cannot alias.
#pragma GCC unroll 24
  for (Index i = 0; i < Rows * panel_vectors; ++i) {
    const Index column = i % panel_vectors * lanes;
    const Index at = (row + i / panel_vectors) * copy.stride + column;
    const Index count = Narrow ? copy.width - column : lanes;
    if (count <= 0) continue;
    if (copy.bias != nullptr) sums[i] += load(copy.bias + column);
    if (copy.earlier != nullptr) sums[i] += load_some(copy.earlier + at, count);
    if (copy.relu) sums[i] = greater(Floats{}, sums[i]);
    store_some(copy.gelu ? gelu(sums[i]) : sums[i], copy.out + at, count);
  }
}

template <Index Rows, bool Narrow>
inline void dense_rows(const DensePanel& panel, Index row, Index rows) {
  for (; row + Rows <= rows; row += Rows) dense_tile<Rows, Narrow>(panel, row);
  if constexpr (Rows > 1) dense_rows<Narrow ? 1 : Rows - 1, Narrow>(panel, row, rows);
}

inline void copy_block(const Dense& task, Index row, Index rows, Index first, Index inputs) {
  if (task.windows != nullptr)
    return copy_windows(*task.windows, task.in, row, rows, first, inputs, task.scratch, block_stride);
  if (task.in_column_stride == 0) {
    for (Index i = 0; i < rows; ++i)
      copy_as_words(task.in + (row + i) * task.inputs + first, inputs, task.scratch + i * block_stride);
    return;
  }
  for (Index k = 0; k < inputs; ++k) {
    const float* column = task.in + (first + k) * task.in_column_stride + row;
    for (Index i = 0; i < rows; ++i) task.scratch[i * block_stride + k] = column[i];
  }
}

inline void dense_block(const Dense& task, Index row, Index rows) {
  const float* bias =
      task.weights + word_count(task.inputs) * parts_of(task.outputs, panel_width) * panel_width;
  const float* weights = task.weights;
  // Rows whole pages apart would compete for the same cache sets.
  const bool in_place =
      !in_bf16 && task.windows == nullptr && task.in_column_stride == 0 && task.inputs % 1024 != 0;
  for (Index first = 0; first < task.inputs; first += block_inputs) {
    const Index inputs = lesser(block_inputs, task.inputs - first);
    const Index depth = word_count(inputs);
    const bool is_last = first + inputs == task.inputs;
    if (!in_place) copy_block(task, row, rows, first, inputs);
    const float* earlier = first == 0 ? task.residual : task.out;
    for (Index output = 0; output < task.outputs; output += panel_width, weights += depth * panel_width) {
      const Index corner = row * task.outputs + output;
      const DensePanel panel{.in = in_place ? task.in + row * task.inputs + first : task.scratch,
                             .in_stride = in_place ? task.inputs : block_stride,
                             .weights = weights,
                             .depth = depth,
                             .bias = first == 0 ? bias + output : nullptr,
                             .earlier = earlier != nullptr ? earlier + corner : nullptr,
                             .out = task.out + corner,
                             .stride = task.outputs,
                             .width = lesser(panel_width, task.outputs - output),
                             .gelu = task.gelu && is_last,
                             .relu = task.relu && is_last};
      (panel.width < panel_width ? dense_rows<tile_rows, true> : dense_rows<tile_rows, false>)(panel, 0,
                                                                                               rows);
    }
  }
}

inline void dense(const Dense& task) {
  if (task.rows == 0) return;
  const Index period = task.windows != nullptr ? reuse_period(*task.windows, task.rows) : task.rows;
  const Index tiles = parts_of(period, tile_rows);
  const Index block_rows = parts_of(tiles, parts_of(tiles, block_tiles)) * tile_rows;
  for (Index offset = 0; offset < period; offset += block_rows) {
    for (Index row = offset; row < task.rows; row += period)
      dense_block(task, row, lesser(block_rows, period - offset));
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
