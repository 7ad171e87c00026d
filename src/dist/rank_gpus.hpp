#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

// The GPUs that this process works on.
namespace reelmark {

// Makes the first the current device of the calling thread, and of every thread that is started from now on.
// A thread that is left on GPU 0 would open a context there, which takes hundreds of MB from another rank.
void use_gpus(const std::vector<int>& gpus);

// If `error` comes of a GPU fault, the message for a GpuFault. It also asks the GPUs, since cuBLAS, cuDNN and
// exported models report a sticky error in words of their own.
std::optional<std::string> gpu_fault_behind(const std::exception& error);

// After a sticky error LibTorch may throw from a destructor, and the abort would count as a crash of the
// decoder. From now on it ends the job as a GPU fault instead. Call catch_stop_signals() first.
void catch_fatal_gpu_faults();

}  // namespace reelmark
