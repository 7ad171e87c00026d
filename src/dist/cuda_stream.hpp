#pragma once

#include <c10/core/Stream.h>
#include <nccl.h>

#include "reelmark/core/layers.hpp"

namespace reelmark::dist {

// LibTorch 2.10 gives this handle only through CUDA's headers.
cudaStream_t cuda_stream_of(c10::Stream stream);

}  // namespace reelmark::dist
