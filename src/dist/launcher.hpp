#pragma once

#include <optional>

namespace reelmark {

// How many ranks mpirun or srun has started, if this process is one of them. A process that such a rank has
// started, as a training script does, inherits the rank's variables, and is none.
// Throws InputError if the ranks have no means to find each other.
std::optional<int> launched_ranks();

[[noreturn]] void reject_unconnected_ranks(int ranks);

}  // namespace reelmark
