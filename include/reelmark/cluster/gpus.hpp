#pragma once

#include <memory>

#include "reelmark/cluster/tensor_sum.hpp"
#include "reelmark/support/text.hpp"

// All that needs CUDA's own headers. The build picks gpus_cuda.cpp or gpus_none.cpp.
namespace reelmark {

// Their UUIDs.
Names visible_gpus();

// Empty in a build without CUDA.
std::string nccl_version();

// Collective. No two ranks may use the same GPU.
std::unique_ptr<TensorSum> nccl_sum(const Group& group, int gpu);

}  // namespace reelmark
