#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "core/kernels/kernels.hpp"

namespace reelmark::kernels::REELMARK_ISA {

#if defined(__AVX512F__)
constexpr const char* name = "AVX-512";
constexpr Index lanes = 16;
#elif defined(__AVX2__)
constexpr const char* name = "AVX2";
constexpr Index lanes = 8;
#else
constexpr const char* name = "baseline";
constexpr Index lanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * lanes)));
using Integers = std::int32_t __attribute__((vector_size(4 * lanes)));

constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index parts_of(Index whole, Index part) { return (whole + part - 1) / part; }

inline Floats load(const float* from) {
  Floats values;
  __builtin_memcpy(&values, from, sizeof(values));
  return values;
}

inline void store(Floats values, float* to) { __builtin_memcpy(to, &values, sizeof(values)); }

// The first `count` lanes, or all if there are fewer. The others load as zeros.
inline Floats load_some(const float* from, Index count) {
  if (count >= lanes) return load(from);
#ifdef __AVX512F__
  return _mm512_maskz_loadu_ps((1U << count) - 1, from);
#else
  Floats values{};
  for (Index i = 0; i < count; ++i) values[i] = from[i];
  return values;
#endif
}

inline void store_some(Floats values, float* to, Index count) {
  if (count >= lanes) return store(values, to);
#ifdef __AVX512F__
  _mm512_mask_storeu_ps(to, (1U << count) - 1, values);
#else
  for (Index i = 0; i < count; ++i) to[i] = values[i];
#endif
}

inline Floats splat(float value) { return value - Floats{}; }

// NaN in `b` gives NaN.
inline Floats greater(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(__AVX2__)
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

// a b + c
inline Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

inline Floats multiply_add(float a, Floats b, Floats c) { return multiply_add(splat(a), b, c); }

#ifdef REELMARK_BF16
// As below, but within 1e-4, which is far less than bf16's rounding.
inline Floats two_to_the(Floats x) {
  x = greater(splat(-64), x);
  const Floats fraction = _mm512_maskz_reduce_ps(0xffff, x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  Floats power = multiply_add(0.07706834F, fraction, splat(0.22764358F));
  power = multiply_add(power, fraction, splat(0.6951171F));
  power = multiply_add(power, fraction, splat(1));
  return _mm512_maskz_scalef_ps(0xffff, power, x);
}
#else
// 2^x for x <= 0, with a relative error below 2e-7. The result is at least 2^-64, so that products with it
// are not denormal, which would be slow.
inline Floats two_to_the(Floats x) {
  constexpr float rounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  x = greater(splat(-64), x);
  const Floats rounded = x + rounder;
  const Floats fraction = x - (rounded - rounder);
  Floats power = splat(0.00132647088F);
  power = multiply_add(power, fraction, splat(0.00967151147F));
  power = multiply_add(power, fraction, splat(0.0555073378F));
  power = multiply_add(power, fraction, splat(0.240222421F));
  power = multiply_add(power, fraction, splat(0.693146978F));
  power = multiply_add(power, fraction, splat(1));
  return power * __builtin_bit_cast(Floats, (__builtin_bit_cast(Integers, rounded) + 127) << 23);
}
#endif

}  // namespace reelmark::kernels::REELMARK_ISA
