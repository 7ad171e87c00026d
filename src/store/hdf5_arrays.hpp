#pragma once

#include <filesystem>

#include "store/array.hpp"

namespace reelmark::store {

// The datasets of any HDF5 file, at its top and one group down, under names such as "train/features".
std::vector<Array> hdf5_arrays(const std::filesystem::path& file);

}  // namespace reelmark::store
