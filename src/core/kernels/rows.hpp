#pragma once

#include "core/kernels/simd.hpp"

// Sums and dot products of feature vectors. Scores must not depend on which node ran an episode, so
// every instruction set keeps the same 16 partial sums, and none fuses a multiplication with an addition.
namespace reelmark::kernels::REELMARK_ISA {

constexpr Index partial_sums = 16;

inline void sum_rows(const float* const* rows, Index count, Index width, float* sum) {
  Index i = 0;
  for (; i + lanes <= width; i += lanes) {
    Floats total = load(rows[0] + i);
    for (Index row = 1; row < count; ++row) total += load(rows[row] + i);
    store(total, sum + i);
  }
  for (; i < width; ++i) {
    sum[i] = rows[0][i];
    for (Index row = 1; row < count; ++row) sum[i] += rows[row][i];
  }
}

inline float total_of(const Floats* partial) {
  using Quarter = float __attribute__((vector_size(16)));
  Quarter quarters[4];
  __builtin_memcpy(quarters, partial, sizeof(quarters));
  const Quarter sum = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

template <Index Count>
inline void dot_some_rows(const float* row, const float* const* others, Index count, Index width,
                          float* dots) {
  constexpr Index vectors = partial_sums / lanes;
  const Index whole = width - width % partial_sums;
  for (; count >= Count; count -= Count, others += Count, dots += Count) {
    Floats sums[Count * vectors];
#pragma GCC unroll 24
    for (Floats& sum : sums) sum = Floats{};
    for (Index start = 0; start < whole; start += partial_sums) {
#pragma GCC unroll 24
      for (Index i = 0; i < Count * vectors; ++i) {
        const Index at = start + i % vectors * lanes;
        sums[i] += load(row + at) * load(others[i / vectors] + at);
      }
    }
#pragma GCC unroll 6
    for (Index other = 0; other < Count; ++other) dots[other] = total_of(sums + other * vectors);
    for (Index i = whole; i < width; ++i) {
      for (Index other = 0; other < Count; ++other) dots[other] += row[i] * others[other][i];
    }
  }
  if constexpr (Count > 1) dot_some_rows<Count - 1>(row, others, count, width, dots);
}

inline void dot_rows(const float* row, const float* const* others, Index count, Index width, float* dots) {
  dot_some_rows<6>(row, others, count, width, dots);
}

}  // namespace reelmark::kernels::REELMARK_ISA
