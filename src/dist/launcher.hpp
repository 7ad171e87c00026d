#pragma once

#include <optional>

#include "reelmark/core/layers.hpp"

namespace reelmark::dist {

// How many ranks mpirun or srun started, if this process is one. A rank's child, such as one that a training
// script starts, is not, though it inherits the variables. Throws InputError if the ranks cannot connect.
std::optional<int> launched_ranks();

[[noreturn]] void reject_unconnected_ranks(int ranks);

}  // namespace reelmark::dist
