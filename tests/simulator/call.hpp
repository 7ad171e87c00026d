#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace reelmark::simulator {

// The boxed CUDA kernel of every operator. It checks the arguments as CUDA would, relabels their tensors as
// the CPU's without a copy, runs the CPU's kernel, and labels the results as the GPU's.
void call_on_gpu(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace reelmark::simulator
