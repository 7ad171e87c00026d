#pragma once

#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

constexpr std::size_t charades_classes = 157;

// The ids and actions in one of the publisher's CSV files. Throws InputError.
std::vector<Video> read_charades_list(const std::filesystem::path& file);

}  // namespace reelmark::data
