#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "reelmark/core/layers.hpp"

namespace reelmark::nn {

// Whether an error says that a GPU is full. Only its text survives TorchScript or the way between ranks. When
// cuDNN lacks room for a workspace, LibTorch says only that it found no engine.
inline bool is_out_of_memory(std::string_view error) {
  constexpr std::array signs = {"CUDA out of memory", ": out of memory", "_STATUS_ALLOC_FAILED",
                                "unable to find an engine"};
  return std::ranges::any_of(signs, [&](const char* sign) { return error.find(sign) != error.npos; });
}

}  // namespace reelmark::nn
