#pragma once

#include <ATen/core/Tensor.h>

#include "simulator/streams.hpp"

// Pinned host memory, and the transfers that may still be using it.
namespace reelmark::simulator {

c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);

// Records a finding if `source` changes before the host has waited for `launch`.
void begin_upload(const at::Tensor& source, const Launch& launch);
// `target` already has its values. They are hidden behind NaNs until the host has waited for `launch`.
void begin_download(const at::Tensor& target, const Launch& launch);

// Completes the transfers that the host has waited for.
void finish_transfers();
void drop_transfers();

}  // namespace reelmark::simulator
