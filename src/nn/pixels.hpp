#pragma once

#include <ATen/core/Tensor.h>

#include "reelmark/video/view.hpp"

namespace reelmark::nn {

// A network's input, [batch, frames, height, width, 3]. Bytes stay bytes until a network asks for them in its
// own type and order, so that a GPU converts them in one pass.
class Pixels {
 public:
  // Values that are already normalised.
  Pixels(at::Tensor normalised) : values_(std::move(normalised)) {}
  // RGB bytes, which the view's channel order, mean and deviation will normalise.
  Pixels(at::Tensor bytes, const View& view);

  std::int64_t frames() const { return values_.size(1); }

  // Without the frames past the last whole tubelet, unless there is none.
  Pixels whole_tubelets(std::int64_t tubelet) const;

  at::Tensor normalised(at::ScalarType type) const { return patches(1, 1, type); }

  // Gives [batch, time, rows, columns, tubelet x patch x patch x 3], normalised. Pixels past the last whole
  // patch are dropped, and the last frame is repeated to fill its tubelet.
  at::Tensor patches(std::int64_t tubelet, std::int64_t patch, at::ScalarType type) const;

 private:
  at::Tensor normalised_by_aten() const;

  at::Tensor values_;
  bool reverses_channels_ = false;
  std::array<double, 3> scale_{};
  std::array<double, 3> shift_{};
};

}  // namespace reelmark::nn
