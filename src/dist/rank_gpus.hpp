#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "reelmark/dist/placement.hpp"
#include "video/hardware_decoder.hpp"

namespace reelmark::dist {

// Makes the first GPU the current device of this thread and of every thread that is started later. A thread
// left on GPU 0 would open a context there, which takes hundreds of MB from another rank.
void use_gpus(const std::vector<int>& gpus);

// The sessions of the video decoders of a rank's GPUs. If they have none, the log says why.
HardwareDecoders video_decoders_of(const Placement& placement);

// The message for a GpuFault, if one caused `error`. It also queries the GPUs, since cuBLAS, cuDNN and
// exported models report a sticky error in their own words.
std::optional<std::string> gpu_fault_behind(const std::exception& error);

// After a sticky error LibTorch may throw from a destructor, and the abort would be blamed on the decoder.
// This makes it end the job as a GPU fault instead. Call catch_stop_signals() first.
void catch_fatal_gpu_faults();

}  // namespace reelmark::dist
