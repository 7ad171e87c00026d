#pragma once

#include <c10/core/Device.h>

#include <vector>

#include "reelmark/dist/placement.hpp"

namespace reelmark::dist {

// The rank's GPUs, or the CPU.
inline std::vector<c10::Device> devices_of(const Placement& placement) {
  std::vector<c10::Device> devices;
  for (const int gpu : placement.gpus) devices.emplace_back(c10::kCUDA, static_cast<c10::DeviceIndex>(gpu));
  if (devices.empty()) devices.emplace_back(c10::kCPU);
  return devices;
}

}  // namespace reelmark::dist
