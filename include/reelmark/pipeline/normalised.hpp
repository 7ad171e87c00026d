#pragma once

#include <ATen/core/Tensor.h>
#include "reelmark/video/view.hpp"

namespace reelmark {

// From bytes [..., width, RGB] to the fp32 values that the view's networks take.
at::Tensor normalised(const at::Tensor& bytes, const View& view);

}  // namespace reelmark
