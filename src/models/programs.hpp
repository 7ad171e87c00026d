#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>

#include "reelmark/core/layers.hpp"

// Networks that come as code. Each loader has a file to itself, since its headers are slow to compile.
namespace reelmark::models {

// From fp32 [batch, 3, frames, height, width] to its first output, with products in a type.
// Threads may call it at the same time.
using Program = std::function<at::Tensor(const at::Tensor&, at::ScalarType)>;

Program load_torchscript(const std::string& file, at::Device device);
// Its casts were fixed when it was compiled, so it ignores the type.
Program load_aoti(const std::string& file, at::Device device);

}  // namespace reelmark::models
