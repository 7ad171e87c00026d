#pragma once

#include <string_view>

#include "nn/checkpoints/mappings.hpp"
#include "nn/checkpoints/checkpoint.hpp"

namespace reelmark {

bool looks_like_safetensors(std::string_view bytes);
bool is_lfs_pointer(std::string_view bytes);

// As read_safetensors, with the metadata.
SavedValues read_safetensors_values(const std::filesystem::path& file, Unaligned unaligned);

}  // namespace reelmark
