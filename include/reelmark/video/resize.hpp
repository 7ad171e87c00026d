#pragma once

#include <cstdint>
#include <vector>

#include "reelmark/video/image.hpp"

namespace reelmark::video {

enum class Filter : std::uint8_t { bilinear, bicubic };

// Computes one window of a resized image. With antialiasing the bytes are Pillow's; without,
// they are OpenCV's and PyTorch's to rounding.
class Resizer {
 public:
  Resizer(Size from, Size to, Window window, Filter filter, bool antialias);

  // `out` takes window.size.bytes().
  void apply(ImageView image, std::uint8_t* out);

 private:
  // For each output position: `width` fixed-point weights, on inputs from `first` on.
  struct Taps {
    std::ptrdiff_t width = 0;
    std::vector<int> first;
    std::vector<std::int32_t> weights;
  };

  static Taps taps_for(int from, int to, int offset, int count, Filter filter, bool antialias);

  Taps across_;
  Taps down_;
  bool clips_between_passes_;       // Pillow does, and OpenCV does not.
  std::vector<std::int16_t> rows_;  // A ring of the last down_.width rows, resized across.
  std::vector<const std::int16_t*> in_use_;
  std::vector<std::uint8_t> last_row_;
};

}  // namespace reelmark::video
