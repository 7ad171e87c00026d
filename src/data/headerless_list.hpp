#pragma once

#include "data/rows.hpp"

namespace reelmark {

// The lists of V-JEPA, VideoMAE, SlowFast and MMAction2, with lines such as "a video.mp4 3" or
// "frames/video 163 3", as a table of path and label. Empty unless the first line is of this kind. Paths are
// relative to `videos`. A malformed line is passed over and added to `problems`.
std::optional<CsvTable> read_headerless_list(const fs::path& file, const fs::path& videos, Names& problems);

}  // namespace reelmark
