#pragma once

#include <ATen/core/Tensor.h>
#include "reelmark/core/text.hpp"
#include "tasks/counting/cycles.hpp"

namespace reelmark::tasks {

// The head's outputs are [guesses, sides x (logit against, logit for, offset) x anchors].
Names cycle_output_names();
std::vector<CyclePredictions> predictions_from(const at::Tensor& outputs);

// `truths` has each side's true length, or 0 where it is not known.
at::Tensor cycle_loss(const at::Tensor& outputs, std::span<const Cycles> guesses,
                      std::span<const std::array<int, 2>> truths);

}  // namespace reelmark::tasks
