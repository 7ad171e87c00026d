#pragma once

#include <string_view>
#include "nn/checkpoints/checkpoint.hpp"
#include "nn/checkpoints/mappings.hpp"

namespace reelmark::nn {

bool looks_like_safetensors(std::string_view bytes);
bool is_lfs_pointer(std::string_view bytes);

// As read_safetensors, with the metadata.
SavedValues read_safetensors_values(const std::filesystem::path& file, Unaligned unaligned);

// As read_saved_values, and it also takes the tensors of a TorchScript archive.
SavedValues read_values(const fs::path& file, Unaligned unaligned);

// It does nothing unless the file is a zip archive. Throws InputError.
void verify_crcs(const fs::path& file);

}  // namespace reelmark::nn
