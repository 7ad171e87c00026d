#pragma once

namespace reelmark::simulator {

// Gives LibTorch's dispatcher a CUDA kernel for every operator that the CPU can run.
void register_operators();

}  // namespace reelmark::simulator
