#pragma once

#include "video/hardware_decoder.hpp"

namespace reelmark::video {

// Enough sessions to keep a GPU's NVDEC engines busy. Each takes the GPU's memory only once it is used.
// Throws HardwareError if the GPU or its driver has no H.264 decoder. Only CUDA builds have this.
HardwareDecoders nvdec_sessions(int gpu);

}  // namespace reelmark::video
