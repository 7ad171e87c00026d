#pragma once

#include <span>

#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

enum GroupKind : std::uint8_t { source_video, ucf, ntu };

// The name is empty for a video that has no group. UCF's and NTU's groups are read from the file names, so
// they are found in any list format.
std::pair<GroupKind, std::string> group_of(const Video& video);

// For each of `videos`, the number of its group, from 0. A group is the clips of one recording, subject or
// file.
std::vector<int> group_numbers(const Dataset& dataset, std::span<const std::size_t> videos);

}  // namespace reelmark::data
