#pragma once

#include "core/kernels/product.hpp"

// Cosines between videos' frames. Each dot product is summed in the order of the channels, so all
// instruction sets with fused multiply-adds give the same bits.
namespace reelmark::kernels::REELMARK_ISA {

constexpr Index panel_strips = 3 * lanes / strip_frames;
constexpr Index strip_rows = lanes == 16 ? 8 : 4;

inline void average_strips(const float* const* strips, Index count, Index width, bool rectify, float* mean) {
  constexpr Index vectors = 2 * strip_frames / lanes;  // Two channels at a time.
  const float share = 1 / static_cast<float>(count);
  Floats squares[vectors] = {};
  for (Index start = 0; start < width * strip_frames; start += vectors * lanes) {
#pragma GCC unroll 4
    for (Index i = 0; i < vectors; ++i) {
      const Index at = start + i * lanes;
      Floats total = load(strips[0] + at);
      for (Index strip = 1; strip < count; ++strip) total += load(strips[strip] + at);
      total = rectify ? greater(Floats{}, total * share) : total * share;
      squares[i] += total * total;
      store(total, mean + at);
    }
  }
  float sums[2 * strip_frames];
  __builtin_memcpy(sums, squares, sizeof(sums));
  for (Index frame = 0; frame < strip_frames; ++frame) {
    const float length = __builtin_sqrtf(sums[frame] + sums[strip_frames + frame]);
    mean[width * strip_frames + frame] = length < 1e-12F ? 1e-12F : length;
  }
}

inline Index strip_costs_scratch(Index width) { return (width + 1) * 3 * lanes; }

// The panel holds `count` queries side by side, from `first` on.
template <Index Vectors>
inline void panel_costs(const StripCosts& task, Index first, Index count) {
  constexpr Index columns = Vectors * lanes;
  if constexpr (Vectors > 1) {
    if (count * strip_frames <= columns - lanes) return panel_costs<Vectors - 1>(task, first, count);
  }
  for (Index k = 0; k <= task.width; ++k) {
    for (Index i = 0; i < columns / strip_frames; ++i) {
      __builtin_memcpy(task.scratch + k * columns + i * strip_frames,
                       task.queries[first + lesser(i, count - 1)] + k * strip_frames,
                       strip_frames * sizeof(float));
    }
  }
  const float* query_lengths = task.scratch + task.width * columns;
  for (Index support = 0; support < task.support_count; ++support) {
    for (Index row = 0; row < strip_frames; row += strip_rows) {
      const float* frames = task.supports[support] + row;
      Floats costs[strip_rows * Vectors];
      sum_products<strip_rows, Vectors, strip_frames>(frames, 1, strip_frames, task.scratch, task.width,
                                                      task.supports[support + 1], costs);
#pragma GCC unroll 24
      for (Index i = 0; i < strip_rows * Vectors; ++i) {
        const float length = frames[task.width * strip_frames + i / Vectors];
        costs[i] = 1 - costs[i] / (length * load(query_lengths + i % Vectors * lanes) + task.epsilon);
      }
      float tile[strip_rows][columns];
      __builtin_memcpy(tile, costs, sizeof(tile));
      for (Index i = 0; i < strip_rows; ++i) {
        float* out = task.out + task.support_offsets[support] + (row + i) * task.support_frame_stride;
        for (Index column = 0; column < count * strip_frames; ++column) {
          out[task.query_offsets[first + column / strip_frames] +
              column % strip_frames * task.query_frame_stride] = tile[i][column];
        }
      }
    }
  }
}

inline void strip_costs(const StripCosts& task) {
  constexpr Index vectors = panel_strips * strip_frames / lanes;
  for (Index first = 0; first < task.query_count; first += panel_strips)
    panel_costs<vectors>(task, first, lesser(panel_strips, task.query_count - first));
}

}  // namespace reelmark::kernels::REELMARK_ISA
