#pragma once

#include "core/kernels/words.hpp"

namespace reelmark::kernels::REELMARK_ISA {

// A tile of the result fills the registers.
constexpr Index tile_rows = 6;
constexpr Index panel_vectors = lanes == 16 ? 4 : 2;
constexpr Index panel_width = panel_vectors * lanes;
constexpr Index line_floats = 16;

// A times the panel B, into the panel C. A panel's rows are `vectors` whole vectors, with no gaps.
// A and B hold words, and the depth counts words.
struct Product {
  const float* a;
  Index a_row_stride;
  Index a_depth_stride;
  const float* b;
  float* c;
  Index depth;
  const float* c_scale = nullptr;  // If set, C is not overwritten, but multiplied by this row and added to.
};

template <Index Rows, Index Vectors>
[[gnu::always_inline]] inline void add_products(const float* a, Index row_stride, const float* b,
                                                Floats* sums) {
#pragma GCC unroll 24
  for (Index i = 0; i < Rows * Vectors; ++i)
    sums[i] = add_product(a[i / Vectors * row_stride], load(b + i % Vectors * lanes), sums[i]);
}

// Each step also prefetches `Ahead` floats from `next`. Prefetching them all at once would stall the loop.
template <Index Rows, Index Vectors, Index Ahead>
[[gnu::always_inline]] inline void sum_products(const float* a, Index row_stride, Index depth_stride,
                                                const float* b, Index depth, const float* next,
                                                Floats* sums) {
#pragma GCC unroll 24
  for (Index i = 0; i < Rows * Vectors; ++i) sums[i] = Floats{};
  constexpr Index steps = 4;
  for (; Ahead > 0 && depth >= steps; depth -= steps, next += steps * Ahead) {
    for (Index i = 0; i < steps * Ahead; i += line_floats) __builtin_prefetch(next + i, 0, 2);
#pragma GCC unroll 4
    for (Index k = 0; k < steps; ++k, a += depth_stride, b += Vectors * lanes)
      add_products<Rows, Vectors>(a, row_stride, b, sums);
  }
#pragma GCC unroll 2
  for (Index k = 0; k < depth; ++k, a += depth_stride, b += Vectors * lanes)
    add_products<Rows, Vectors>(a, row_stride, b, sums);
}

template <Index Rows, Index Vectors, Index Ahead>
inline void multiply_tile(const Product& product, Index first_row) {
  float* c = product.c + first_row * Vectors * lanes;
  Floats sums[Rows * Vectors];
  const float* next = product.b + (Vectors * lanes + first_row / Rows * Ahead) * product.depth;
  sum_products<Rows, Vectors, Ahead>(product.a + first_row * product.a_row_stride, product.a_row_stride,
                                     product.a_depth_stride, product.b, product.depth, next, sums);
  if (const float* scale = product.c_scale) {
#pragma GCC unroll 24
    for (Index i = 0; i < Rows * Vectors; ++i)
      sums[i] = multiply_add(load(c + i * lanes), load(scale + i % Vectors * lanes), sums[i]);
  }
#pragma GCC unroll 24
  for (Index i = 0; i < Rows * Vectors; ++i) store(sums[i], c + i * lanes);
}

template <Index Rows, Index Vectors, Index Ahead>
inline void multiply_rows(const Product& product, Index row, Index rows) {
  for (; row + Rows <= rows; row += Rows) multiply_tile<Rows, Vectors, Ahead>(product, row);
  if constexpr (Rows > 1) multiply_rows<Rows - 1, Vectors, 0>(product, row, rows);
}

// `Ahead` is for panels that come from memory, one after another.
template <Index Ahead = 0, Index Vectors = panel_vectors>
inline void multiply(const Product& product, Index rows, Index vectors) {
  if (vectors == Vectors) {
    multiply_rows<Vectors == 1 ? 8 : tile_rows, Vectors, Ahead>(product, 0, rows);
  } else if constexpr (Vectors > 1) {
    multiply<Ahead, Vectors - 1>(product, rows, vectors);
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
