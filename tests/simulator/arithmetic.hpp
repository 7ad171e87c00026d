#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace reelmark::simulator {

// Replaces an operator's arguments, whose tensors are the CPU's, by its results, in the precision of a GPU.
void compute_on_host(const c10::OperatorHandle& op, torch::jit::Stack& values);

}  // namespace reelmark::simulator
