#pragma once

#include <optional>
#include <string>

#include "dist/gpus.hpp"

// Whether a process was given GPUs, and why it may be unable to use them.
namespace reelmark::dist {

// The variable by which Slurm or the user gave this process GPUs, as NAME=VALUE.
std::optional<std::string> gpu_allocation();

bool driver_is_too_old(const CudaStatus& cuda);

// Why a process sees no GPU, and what to do about it.
std::string why_no_gpu(const CudaStatus& cuda);

}  // namespace reelmark::dist
