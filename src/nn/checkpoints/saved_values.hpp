#pragma once

#include "nn/checkpoints/mappings.hpp"
#include "nn/checkpoints/checkpoint.hpp"

namespace reelmark {

// As read_saved_values, and it also takes the tensors of a TorchScript archive.
SavedValues read_values(const fs::path& file, Unaligned unaligned);

// It does nothing unless the file is a zip archive. Throws InputError.
void verify_crcs(const fs::path& file);

}  // namespace reelmark
