#pragma once

#include "core/kernels/words.hpp"

// A convolution is a dense layer whose rows are the windows around its output's pixels.
namespace reelmark::kernels::REELMARK_ISA {

// Blocks this many pixels apart should follow each other. Over time, a picture's row is a whole frame, and
// going down the rows finds most of each window still in the cache.
inline Index reuse_period(const Windows& windows, Index pixels) {
  const Index across = parts_of(windows.columns, windows.column_stride);
  return across >= 512 ? across : pixels;
}

// Copies the values from `first` to `end` of a row of `length` values. Those outside the row are zeros.
inline void copy_padded(const float* row, Index length, Index first, Index end, float* to) {
  if (first >= 0 && end <= length) return copy_as_words(row + first, end - first, to);
  constexpr Index step = word_values * lanes;
  for (; first < end; first += step, to += lanes) {
    const Index count = lesser(step, end - first);
    if (first >= 0 && first + count <= length) {
      copy_as_words(row + first, count, to);
    } else {
      float values[step] = {};
      for (Index i = first < 0 ? -first : 0; i < lesser(count, length - first); ++i)
        values[i] = row[first + i];
      copy_as_words(values, count, to);
    }
  }
}

// Copies `inputs` values, from `first` on, of the windows of `count` pixels of the output.
inline void copy_windows(const Windows& windows, const float* in, Index pixel, Index count, Index first,
                         Index inputs, float* to, Index stride) {
  const Index across = parts_of(windows.columns, windows.column_stride);
  const Index down = parts_of(windows.rows, windows.row_stride);
  const Index length = windows.columns * windows.channels;
  const Index run = windows.kernel_columns * windows.channels;
  const Index padded_run = run + run % 2;
  for (Index kernel_row = first / padded_run; kernel_row * padded_run < first + inputs; ++kernel_row) {
    const Index offset = kernel_row * padded_run - first;
    const Index begin = offset < 0 ? -offset : 0;
    const Index end = lesser(padded_run, inputs - offset);
    Index x = pixel % across;
    Index y = pixel / across % down;
    Index plane = pixel / across / down;
    for (Index i = 0; i < count; ++i) {
      const Index row = y * windows.row_stride + kernel_row - windows.kernel_rows / 2;
      const Index left = (x * windows.column_stride - windows.kernel_columns / 2) * windows.channels;
      float* words = to + i * stride + (offset + begin) / word_values;
      if (row < 0 || row >= windows.rows) {
        __builtin_memset(words, 0, word_count(end - begin) * sizeof(float));
      } else {
        words[word_count(end - begin) - 1] = 0;  // The padding of an odd run.
        copy_padded(in + (plane * windows.rows + row) * length, length, left + begin, left + lesser(end, run),
                    words);
      }
      if (++x < across) continue;
      x = 0;
      if (++y < down) continue;
      y = 0;
      ++plane;
    }
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
