#pragma once

#include "data/dataset.hpp"
#include "data/video_names.hpp"

namespace reelmark {

enum GroupKind : std::uint8_t { source_video, ucf, ntu };

// The name is empty for a video that has no group. UCF's and NTU's groups are read from the file names, so
// they are found in any list format.
std::pair<GroupKind, std::string> group_of(const Video& video);

}  // namespace reelmark
