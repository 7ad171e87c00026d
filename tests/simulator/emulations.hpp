#pragma once

#include <ATen/core/stack.h>

#include <map>

namespace reelmark::simulator {

// Takes an operator's arguments, with CPU tensors, and returns its results.
using Emulation = torch::jit::Stack (*)(const torch::jit::Stack& arguments);

// The operators that the CPU lacks, or computes otherwise than CUDA. Only the default overloads are emulated.
const std::map<std::string, Emulation, std::less<>>& emulations();

}  // namespace reelmark::simulator
