#pragma once

#include "simulator/simulator.hpp"

namespace reelmark::simulator {

// Ends the program if a REELMARK_SIMULATED_* variable has a bad value.
Settings settings_from_environment();

int own_rank();

// Whether the settings plant this fault on this rank.
bool is_planted(Fault fault);

}  // namespace reelmark::simulator
