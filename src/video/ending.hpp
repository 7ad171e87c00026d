#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "reelmark/core/layers.hpp"

namespace reelmark::video {

// Whether a container's structure shows that the file is truncated. FFmpeg reports most truncations as an
// ordinary end of file.
struct Ending {
  enum class Kind : std::uint8_t {
    whole,
    cut,
    shortened,  // Bytes are missing, but they may have held only an index.
    unpadded,   // Only decoding can tell whether the last frame is all there.
    unknown
  };

  Kind kind = Kind::unknown;
  double stated_seconds = 0;  // A length that FFmpeg does not report.
};

// `format` is the name of FFmpeg's demuxer, and `stream` the container's own number for the video.
Ending ending_of(const std::filesystem::path& file, std::string_view format, int stream);

}  // namespace reelmark::video
