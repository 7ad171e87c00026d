#pragma once

#include <highfive/highfive.hpp>

#include "core/files.hpp"

namespace reelmark::test {

template <class T>
T read_hdf5(const fs::path& file, const std::string& name) {
  return HighFive::File(file.string()).getDataSet(name).read<T>();
}

using Floats3 = std::vector<std::vector<std::vector<float>>>;

}  // namespace reelmark::test
