#pragma once

#include "core/kernels/simd.hpp"

namespace reelmark::kernels::REELMARK_ISA {

constexpr std::int32_t one_half = 1 << (tap_fraction_bits - 1);

// Red, green, blue, and a lane that is not used.
using Pixel = std::int32_t __attribute__((vector_size(16)));

inline Pixel load_pixel(const std::uint8_t* bytes) {
#ifdef __AVX2__
  return __builtin_bit_cast(Pixel, _mm_cvtepu8_epi32(_mm_loadu_si32(bytes)));
#else
  return Pixel{bytes[0], bytes[1], bytes[2], 0};
#endif
}

template <class Values>
inline Values clamped(Values values, Values least, Values most) {
  values = values < least ? least : values;
  return values > most ? most : values;
}

// A `Width` of 0 means any width. Narrow filters are faster with a loop of constant length.
template <Index Width>
inline void resize_with(const Taps taps, const std::uint8_t* row, Pixel least, Pixel most,
                        std::int16_t* out) {
  using Shorts = std::int16_t __attribute__((vector_size(8)));
  if constexpr (Width > 0) {
    if (taps.width != Width) return resize_with<Width - 1>(taps, row, least, most, out);
  }
  const Index width = Width > 0 ? Width : taps.width;
  for (Index i = 0; i < taps.count; ++i) {
    const std::uint8_t* pixels = row + 3 * Index{taps.first[i]};
    Pixel sum = Pixel{} + one_half;
    for (Index tap = 0; tap < width; ++tap)
      sum += load_pixel(pixels + 3 * tap) * taps.weights[i * width + tap];
    const Shorts result = __builtin_convertvector(clamped(sum >> tap_fraction_bits, least, most), Shorts);
    __builtin_memcpy(out + 3 * i, &result, sizeof(result));
  }
}

inline void resize_across(const Taps& taps, const std::uint8_t* row, bool clip_to_bytes, std::int16_t* out) {
  resize_with<6>(taps, row, Pixel{} + (clip_to_bytes ? 0 : INT16_MIN),
                 Pixel{} + (clip_to_bytes ? 255 : INT16_MAX), out);
}

inline void resize_down(const std::int16_t* const* rows, const std::int32_t* weights, Index count,
                        Index length, std::uint8_t* out) {
  // GCC does not vectorise the plain loops.
  using Sums = std::int32_t __attribute__((vector_size(32)));
  using Bytes = std::uint8_t __attribute__((vector_size(8)));
  constexpr Index block = 8;
  Index start = 0;
  for (; start + block <= length; start += block) {
    Sums sums = Sums{} + one_half;
    for (Index row = 0; row < count; ++row) {
      const std::int16_t* values = rows[row] + start;
#ifdef __AVX2__
      sums += __builtin_bit_cast(
                  Sums, _mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(values)))) *
              weights[row];
#else
      for (Index i = 0; i < block; ++i) sums[i] += values[i] * weights[row];
#endif
    }
    sums >>= tap_fraction_bits;
    sums = sums < 0 ? 0 : sums;
    const Bytes bytes = __builtin_convertvector(sums > 255 ? 255 : sums, Bytes);
    __builtin_memcpy(out + start, &bytes, sizeof(bytes));
  }
  for (; start < length; ++start) {
    std::int32_t sum = one_half;
    for (Index row = 0; row < count; ++row) sum += rows[row][start] * weights[row];
    out[start] = static_cast<std::uint8_t>(clamped(sum >> tap_fraction_bits, 0, 255));
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
