#pragma once

#include <cstdint>
#include <filesystem>

#include "reelmark/core/layers.hpp"

namespace reelmark::tasks {

// Writes videos of a random, coloured texture that slides past, their true tracks in `folder`/tracks, and a
// clips.csv that lists them, and returns the list. The 24 classes are 8 headings times 3 ways of turning, so
// no single frame tells anything. 12 are for training, 6 for validation and 6 for the test. What is there is
// kept.
std::filesystem::path write_motion_videos(const std::filesystem::path& folder, int per_class,
                                          std::uint64_t seed);

}  // namespace reelmark::tasks
