#pragma once

#include "core/kernels/simd.hpp"

namespace reelmark::kernels::REELMARK_ISA {

// Alternates the lanes of two vectors, from the lane `At` on.
template <int At>
inline Floats interleave(Floats a, Floats b) {
#if defined(__AVX512F__)
  return __builtin_shufflevector(a, b, At, At + 16, At + 1, At + 17, At + 2, At + 18, At + 3, At + 19, At + 4,
                                 At + 20, At + 5, At + 21, At + 6, At + 22, At + 7, At + 23);
#elif defined(__AVX2__)
  return __builtin_shufflevector(a, b, At, At + 8, At + 1, At + 9, At + 2, At + 10, At + 3, At + 11);
#else
  return __builtin_shufflevector(a, b, At, At + 4, At + 1, At + 5);
#endif
}

inline void transpose_square(const float* from, Index from_stride, float* to, Index to_stride) {
  Floats rows[lanes];
#pragma GCC unroll 16
  for (Index i = 0; i < lanes; ++i) rows[i] = load(from + i * from_stride);
  // Each round moves one bit of the row's number into the lane's.
#pragma GCC unroll 4
  for (Index moved = 1; moved < lanes; moved *= 2) {
    Floats mixed[lanes];
#pragma GCC unroll 8
    for (Index i = 0; i < lanes / 2; ++i) {
      mixed[2 * i] = interleave<0>(rows[i], rows[i + lanes / 2]);
      mixed[2 * i + 1] = interleave<lanes / 2>(rows[i], rows[i + lanes / 2]);
    }
#pragma GCC unroll 16
    for (Index i = 0; i < lanes; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (Index i = 0; i < lanes; ++i) store(rows[i], to + i * to_stride);
}

// `from` is [rows, columns].
inline void transpose(const float* from, Index from_stride, Index rows, Index columns, float* to,
                      Index to_stride) {
  for (Index column = 0; column < columns; column += lanes) {
    for (Index row = 0; row < rows; row += lanes) {
      if (row + lanes <= rows && column + lanes <= columns) {
        transpose_square(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                         to_stride);
        continue;
      }
      for (Index y = row; y < lesser(rows, row + lanes); ++y) {
        for (Index x = column; x < lesser(columns, column + lanes); ++x)
          to[x * to_stride + y] = from[y * from_stride + x];
      }
    }
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
