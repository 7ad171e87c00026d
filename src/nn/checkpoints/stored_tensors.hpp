#pragma once

#include <ATen/core/Tensor.h>

// For the tensors of a Checkpoint, which lie where the file has them.
namespace reelmark {

// The tensor itself, or a copy if its address is no multiple of its elements' size.
at::Tensor aligned(const at::Tensor& tensor);

// Gives back the memory that reading the tensor's file has taken. The file's tensors stay valid, and are read
// again if they are used again. It does nothing for a tensor that is no view of a file.
void release_pages(const at::Tensor& tensor);

}  // namespace reelmark
