#pragma once

#include "core/kernels/simd.hpp"

// OTAM's recursion, with a pair of videos in each lane. Scores are logarithms to base 2.
namespace reelmark::kernels::REELMARK_ISA {

// log2(2^a + 2^b), by the series of 2 artanh(s) = ln(1 + t) at s = t / (2 + t), which is at most 1 / 3.
inline Floats soft_greater(Floats a, Floats b) {
  const Floats t = two_to_the(-greater(a - b, b - a));
  const Floats s = t / (2 + t);
  Floats series = splat(1.0F / 13);
#pragma GCC unroll 6
  for (int power = 11; power > 0; power -= 2)
    series = multiply_add(series, s * s, splat(1 / static_cast<float>(power)));
  constexpr float two_over_ln2 = 2.88539008F;
  return multiply_add(s * two_over_ln2, series, greater(a, b));
}

inline void align(const Alignment& task) {
  constexpr float ln2 = 0.693147181F;
  const float unit = -task.lambda * ln2;
  for (Index first = 0; first < task.pairs; first += lanes) {
    const Index count = lesser(lanes, task.pairs - first);
    const auto score = [&](Index row, Index column) {
      const float* costs = task.costs + row * task.row_stride + column * task.column_stride + first;
      if (count == lanes) return load(costs) * (1 / unit);
      Floats some{};
      __builtin_memcpy(&some, costs, count * sizeof(float));
      return some * (1 / unit);
    };
    const auto held = [&](Index row) { return task.scratch + row * lanes; };

    store(score(0, 0), held(0));
    for (Index row = 1; row < task.rows; ++row)
      store(score(row, 0) + soft_greater(load(held(row - 1)), splat(1)), held(row));
    for (Index column = 1; column < task.columns; ++column) {
      for (Index row = task.rows - 1; row > 0; --row)
        store(score(row, column) + soft_greater(load(held(row - 1)), load(held(row))), held(row));
      store(score(0, column) + load(held(0)), held(0));
    }
    Floats total = load(held(task.rows - 1));
    for (Index row = 0; row + 1 < task.rows; ++row) total = soft_greater(total, load(held(row)) + 1);
    total *= unit;
    __builtin_memcpy(task.out + first, &total, count * sizeof(float));
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
