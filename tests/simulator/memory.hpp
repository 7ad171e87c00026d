#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "simulator/streams.hpp"

// A GPU tensor's storage is a CPU storage in disguise. Its address cannot be read, so that host code faults
// on it as it would on a real one.
namespace reelmark::simulator {

// From a tensor's first byte to its last, within its storage.
struct ByteRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

ByteRange range_of(const at::Tensor& tensor);
void fill_with_nans(std::span<char> bytes);

// A GPU tensor that takes over the memory of `host`. Throws c10::OutOfMemoryError past the cap.
at::Tensor as_gpu_tensor(const at::Tensor& host, c10::Stream stream);
// A CPU tensor on the memory of `tensor`.
at::Tensor as_host_tensor(const at::Tensor& tensor);
// The view of `base` that `host` is of as_host_tensor(base).
at::Tensor as_gpu_view(const at::Tensor& host, const at::Tensor& base);
// After an operator has written to `host`, which is as_host_tensor(tensor), and may have resized it.
void follow_resize(const at::Tensor& tensor, const at::Tensor& host);

std::size_t used_bytes(int gpu);

enum class Use : std::uint8_t { read, write };

// Records a finding if this use races with another stream. `name` must outlive the memory.
void note_use(const at::Tensor& tensor, Use use, const Launch& launch, std::string_view name);
// As note_use(), for a library that is given a bare address. Returns the bytes as a CPU tensor.
at::Tensor use_address(const void* address, std::size_t bytes, Use use, const Launch& launch,
                       std::string_view name);

// As Tensor::record_stream: the memory may be freed while `stream` still uses it.
void record_stream(const c10::DataPtr& memory, c10::Stream stream);

}  // namespace reelmark::simulator
