#pragma once

#include <filesystem>
#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"

namespace reelmark::store {

// What numpy.save writes for [steps, channels] of floats, in any width, byte order and memory order. Further
// axes must have the length 1. Throws InputError, also for NaN and infinity.
Matrix read_npy(const std::filesystem::path& file);

}  // namespace reelmark::store
