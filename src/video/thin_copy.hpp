#pragma once

#include "reelmark/video/reader.hpp"

namespace reelmark::video {

struct Thinning {
  double max_fps = 2;
  std::size_t max_frames = 1024;
  int short_side = 480;  // At the most.
};

// Writes H.264 without sound, whole or not at all. Returns the source's length in seconds. Throws VideoError.
double write_thin_copy(const VideoSource& source, const std::filesystem::path& file,
                       const Thinning& thinning);

}  // namespace reelmark::video
