#pragma once

#include <mutex>

#include "simulator/simulator.hpp"

// Findings and counters. At exit they are written out, and a finding fails the program.
namespace reelmark::simulator {

// One lock guards all the simulator's state, and is not held while a kernel computes. It is recursive because
// dropping a tensor calls back into the simulator. The state is never destroyed, for the same reason.
std::unique_lock<std::recursive_mutex> lock_state();

// The caller holds the lock.
Counters& live_counters();

// Records a mistake that a real GPU would let pass, with wrong results.
void add_finding(const std::string& text);
// Records a mistake at which LibTorch would throw, and throws.
[[noreturn]] void refuse(const std::string& text);

}  // namespace reelmark::simulator
