#pragma once

namespace reelmark::simulator {

// Makes c10::DeviceGuard, c10::Stream and c10::Event work on the simulated GPUs.
void register_device_guard();

}  // namespace reelmark::simulator
