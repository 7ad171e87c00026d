#pragma once

#include <optional>

#include "reelmark/video/reader.hpp"
#include "reelmark/video/resize.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark::video {

// Gives `take` each of the `wanted` frames, which are sorted and may repeat, with its place among them.
// The video is known to have `count` frames. Throws VideoError.
void read_frames(const VideoSource& source, std::size_t count, std::span<const std::size_t> wanted,
                 const std::function<void(std::size_t place, ImageView image)>& take);

// Reads frames when their count is not known. `choose` gives the sorted frame numbers for a count and its
// times. A wrong count or damage restarts the reading, so each call of `choose` discards what was taken
// before. Returns the number of damaged frames.
using FrameChooser = std::function<std::vector<std::size_t>(const FrameTimes&)>;
std::size_t read_chosen_frames(const VideoSource& source, const FrameChooser& choose,
                               const FrameReader::Take& take);

// Resizes whole frames of any size to one size.
class FrameResizer {
 public:
  FrameResizer(Size to, Filter filter, bool antialias) : to_(to), filter_(filter), antialias_(antialias) {}

  void apply(ImageView image, std::uint8_t* out);

 private:
  Size to_;
  Filter filter_;
  bool antialias_;
  Size from_;
  std::optional<Resizer> resizer_;
};

// Resizes and crops frames of any size as a view says. A stream may change size midway.
class Cropper {
 public:
  explicit Cropper(const View& view) : view_(view) {}

  // Writes [crops, height, width, RGB].
  void apply(ImageView image, std::uint8_t* out);

 private:
  View view_;
  Size from_;
  std::vector<Resizer> resizers_;  // One for each crop.
};

}  // namespace reelmark::video
