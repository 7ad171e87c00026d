#pragma once

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>

#include <cstring>

namespace reelmark::nn {

// A contiguous tensor on the CPU, ready to go to `device`. From pinned memory an upload does not wait for the
// work before it. This uses none of ATen's threads, so threads that read ahead may call it.
inline at::Tensor pinned_for(const at::Tensor& values, c10::Device device) {
  if (device.is_cpu()) return values;
  const c10::DeviceGuard on_device(device);
  at::Tensor copy = at::empty(values.sizes(), values.options().pinned_memory(true));
  std::memcpy(copy.data_ptr(), values.const_data_ptr(), values.nbytes());
  return copy;
}

}  // namespace reelmark::nn
