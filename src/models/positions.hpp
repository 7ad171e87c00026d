#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <mutex>

#include "reelmark/core/layers.hpp"

// The position tables of video transformers. Each is [tokens, width], in time, row, column order.
namespace reelmark::models {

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
at::Tensor clip_table(TokenGrid grid, const at::Tensor& space, const at::Tensor& time);
// DINOv2's, differentiably, from [1, 1 + side * side, width]. Its authors resize it to `offset` cells more
// than the grid has, which moves every sample a little. transformers has no offset.
at::Tensor dinov2_table(TokenGrid grid, const at::Tensor& stored, double offset);

// V-JEPA 2's rotary code, as nn::rotated takes it. The two channels of a pair get different angles, so it is
// not a rotation. The published weights were trained with it.
at::Tensor vjepa2_rotary_table(TokenGrid grid, std::int64_t head_width);

// Tables in fp32, each made once for the grid and the device that need it. Threads may share it.
class TableCache {
 public:
  at::Tensor get(TokenGrid grid, c10::Device device, const std::function<at::Tensor(TokenGrid)>& make) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::array<std::int64_t, 4>, at::Tensor> tables_;
};

}  // namespace reelmark::models
