#pragma once

#include <span>

#include "data/dataset.hpp"

namespace reelmark {

// For each of `videos`, the number of its group, from 0. A group is the clips of one recording, subject or
// file.
std::vector<int> group_numbers(const Dataset& dataset, std::span<const std::size_t> videos);

}  // namespace reelmark
