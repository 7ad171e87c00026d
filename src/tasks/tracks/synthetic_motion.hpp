#pragma once

#include <cstdint>
#include <filesystem>

#include "reelmark/core/layers.hpp"

namespace reelmark::tasks {

// Writes videos of a sliding random texture, their true tracks in `folder`/tracks, and a clips.csv, whose
// path it returns. The 24 classes are 8 headings times 3 turns, so no single frame reveals the class. 12
// classes are for training, 6 for validation and 6 for the test. Existing videos are kept.
std::filesystem::path write_motion_videos(const std::filesystem::path& folder, int per_class,
                                          std::uint64_t seed);

}  // namespace reelmark::tasks
