#pragma once

#include "core/kernels/simd.hpp"

// Products read their operands as 32-bit words, and sum in fp32. A word is one fp32 value, or with
// REELMARK_BF16 two bf16 values that are neighbours along the summed axis. Either kind is stored as a float.
namespace reelmark::kernels::REELMARK_ISA {

#ifdef REELMARK_BF16

constexpr Index word_values = 2;

// Adds the products of the word `a` and each word of `b`.
inline Floats add_product(float a, Floats b, Floats sums) {
  return _mm512_dpbf16_ps(sums, __builtin_bit_cast(__m512bh, _mm512_set1_ps(a)),
                          __builtin_bit_cast(__m512bh, b));
}

// From word_values vectors of consecutive values.
inline Floats words_along(const Floats* values) {
  return __builtin_bit_cast(Floats, _mm512_cvtne2ps_pbh(values[1], values[0]));
}

// Each word takes the same lane of word_values vectors.
inline Floats words_across(const Floats* values) {
  using Halves = std::int16_t __attribute__((vector_size(4 * lanes)));
  const auto halves = __builtin_bit_cast(Halves, words_along(values));
  return __builtin_bit_cast(
      Floats, __builtin_shufflevector(halves, halves, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23,
                                      8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31));
}

#else

constexpr Index word_values = 1;

inline Floats add_product(float a, Floats b, Floats sums) { return multiply_add(a, b, sums); }
inline Floats words_along(const Floats* values) { return values[0]; }
inline Floats words_across(const Floats* values) { return values[0]; }

#endif

constexpr bool in_bf16 = word_values == 2;

constexpr Index word_count(Index values) { return parts_of(values, word_values); }

// Writes word_count(count) words. A last half word is filled with zero.
inline void copy_as_words(const float* from, Index count, float* to) {
  constexpr Index step = word_values * lanes;
  Floats values[word_values];
  for (; count >= step; count -= step, from += step, to += lanes) {
    for (Index i = 0; i < word_values; ++i) values[i] = load(from + i * lanes);
    store(words_along(values), to);
  }
  if (count == 0) return;
  for (Index i = 0; i < word_values; ++i)
    values[i] = i * lanes < count ? load_some(from + i * lanes, count - i * lanes) : Floats{};
  store_some(words_along(values), to, word_count(count));
}

}  // namespace reelmark::kernels::REELMARK_ISA
