#pragma once

#include "data/dataset.hpp"
#include "data/video_names.hpp"

namespace reelmark {

enum GroupKind : std::uint8_t { source_video, ucf, ntu };

// The name is empty for a video that stands alone. UCF's and NTU's names give their groups away in any list.
std::pair<GroupKind, std::string> group_of(const Video& video);

}  // namespace reelmark
