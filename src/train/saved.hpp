#pragma once

#include "train/loop.hpp"

// safetensors files whose metadata has a format number, a history and a checksum.
namespace reelmark {

void save_checked(const std::filesystem::path& file, TrainedWeights content);

// Empty if the file is missing or damaged. Throws InputError if a later release wrote it.
std::optional<TrainedWeights> load_checked(const std::filesystem::path& file);

}  // namespace reelmark
