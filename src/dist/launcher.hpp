#pragma once

#include <optional>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::dist {

// How many ranks mpirun or srun started, if this process is one. A rank's child, such as one that a training
// script starts, is not, though it inherits the variables. Throws InputError if the ranks cannot connect.
std::optional<int> launched_ranks();

bool is_under_mpirun();

// The command that started all ranks, given this process's own. It is the user's very command if mpirun runs
// on this host, and otherwise one that starts as many ranks.
Names with_launcher(const Names& command);

[[noreturn]] void reject_unconnected_ranks(int ranks);

}  // namespace reelmark::dist
