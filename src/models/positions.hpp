#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <mutex>

#include "reelmark/core/layers.hpp"

// The position tables of vision transformers. Each is [tokens, width], in time, row, column order.
namespace reelmark::models {

struct TokenGrid {
  std::int64_t time = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  bool operator==(const TokenGrid&) const = default;
  std::int64_t count() const { return time * rows * columns; }
};

// VideoMAE's: sines and cosines, in turn, of a token's index.
at::Tensor flat_table(TokenGrid grid, std::int64_t width);
// MVD's: a quarter of the channels for time, then equal parts for the column and the row.
at::Tensor factored_table(TokenGrid grid, std::int64_t width);
// CLIP's, differentiably. `space` is [1 + side * side, width] and `time`, if defined, [1, frames, width].
at::Tensor clip_table(TokenGrid grid, const at::Tensor& space, const at::Tensor& time);
// V-JEPA 1's: equal parts for time, the row and the column, cut to the width.
at::Tensor vjepa_table(TokenGrid grid, std::int64_t width);

// How an image model's learned table is resized.
struct Resampling {
  bool is_bilinear = false;  // Otherwise it is bicubic.
  bool antialias = false;
  // DINOv2's authors resize to this many cells more than the grid has, which moves every sample a little.
  double offset = 0;
};

// These resize a stored table, [tokens, width], differentiably.
at::Tensor square_table(TokenGrid grid, const at::Tensor& cells, Resampling how);
at::Tensor trilinear_table(TokenGrid grid, const at::Tensor& cells, TokenGrid trained);
// Bicubically in space and linearly in time.
at::Tensor resampled_table(TokenGrid grid, const at::Tensor& cells, TokenGrid trained);

// The rotary codes give the table of an nn::Rotary for the patches' tokens.
// In V-JEPA 2's, the two channels of a pair get different angles, so it is not a rotation. The published
// weights were trained with it.
at::Tensor vjepa2_rotary_table(TokenGrid grid, std::int64_t head_width);
// V-JEPA 2.1's is a true rotation, whose rows and columns are stretched over a grid of `side` patches.
at::Tensor vjepa2_1_rotary_table(TokenGrid grid, std::int64_t head_width, std::int64_t side);
// DINOv3's pairs the two halves of a head. It has a period for every four channels.
at::Tensor dinov3_rotary_table(TokenGrid grid, const at::Tensor& periods);
// Perception Encoder's counts rows and columns from `first`.
at::Tensor perception_rotary_table(TokenGrid grid, std::int64_t head_width, std::int64_t first);

// Tables in fp32, each made once for the grid and the device that need it. Threads may share it.
class TableCache {
 public:
  at::Tensor get(TokenGrid grid, c10::Device device, const std::function<at::Tensor(TokenGrid)>& make) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::array<std::int64_t, 4>, at::Tensor> tables_;
};

}  // namespace reelmark::models
