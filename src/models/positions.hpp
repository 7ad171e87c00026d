#pragma once

#include <ATen/core/Tensor.h>

// The position tables of video transformers. Each is [tokens, width], in time, row, column order.
namespace reelmark {

struct TokenGrid {
  std::int64_t time = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  std::int64_t count() const { return time * rows * columns; }
};

// VideoMAE's: sines and cosines, in turn, of a token's index.
at::Tensor flat_table(TokenGrid grid, std::int64_t width);
// MVD's: a quarter of the channels for time, then equal parts for the column and the row.
at::Tensor factored_table(TokenGrid grid, std::int64_t width);
// UMT's: the flat table of the grid that it was trained on, resampled.
at::Tensor resampled_table(TokenGrid grid, std::int64_t width, TokenGrid trained);
// CLIP's, differentiably. `space` is [1 + side * side, width] and `time`, if defined, [1, frames, width].
at::Tensor learned_table(TokenGrid grid, const at::Tensor& space, const at::Tensor& time);

}  // namespace reelmark
