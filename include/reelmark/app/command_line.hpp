#pragma once

#include "reelmark/core/layers.hpp"

namespace reelmark::app {

// The whole `reelmark` program, for a main() that has registered its own tasks or dataset formats. It starts
// MPI if a launcher started the process, and returns the exit code.
int run_command_line(int count, char** arguments);

}  // namespace reelmark::app
