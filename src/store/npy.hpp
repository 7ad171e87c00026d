#pragma once

#include <filesystem>
#include <string_view>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"

namespace reelmark::store {

// What numpy.save writes for [steps, channels] of floats, in any width, byte order and memory order. Further
// axes must have the length 1. Throws InputError, also for NaN and infinity.
Matrix read_npy(const std::filesystem::path& file);

// Row-major little-endian floats of 16 or 32 bits.
struct RawArray {
  std::vector<std::size_t> shape;
  std::string_view bytes;
  bool is_half = false;
};

// The file appears whole or not at all.
void write_npy(const std::filesystem::path& file, const RawArray& array);

}  // namespace reelmark::store
