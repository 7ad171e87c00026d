#pragma once

#include <memory>
#include <optional>
#include "reelmark/video/frames.hpp"

namespace reelmark::video {

// Shrinks frames to a short side and compresses them, as Pillow does with its bicubic filter at quality 85.
class JpegEncoder {
 public:
  explicit JpegEncoder(int short_side);

  std::string operator()(ImageView image);

 private:
  int short_side_;
  Size from_;
  std::optional<Resizer> resizer_;
  std::vector<std::uint8_t> small_;
  std::unique_ptr<void, void (*)(void*)> compressor_;
};

// A WAV file of 16-bit mono samples.
std::string wav_file(std::span<const float> samples, int rate);

}  // namespace reelmark::video
