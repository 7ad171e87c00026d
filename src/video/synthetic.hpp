#pragma once

#include <cstdint>
#include <filesystem>

#include "reelmark/core/layers.hpp"

namespace reelmark::video {

// Writes MPEG-4 videos of drifting stripes, and a clips.csv that lists them, and returns the list.
// The 8 classes are 4 orientations times 2 directions, so single frames can score 50 % at best.
// A third of each class is for testing. A complete set that is already in `folder` is kept.
std::filesystem::path write_synthetic_videos(const std::filesystem::path& folder, int per_class,
                                             std::uint64_t seed);

}  // namespace reelmark::video
