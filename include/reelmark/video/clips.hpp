#pragma once

#include <span>
#include <vector>

#include "reelmark/video/frames.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark::video {

// One view of one video. Each wanted frame is held once, however many clips share it.
class Clips {
 public:
  Clips(const View& view, const FrameTimes& times);

  const std::vector<std::size_t>& wanted() const { return wanted_; }
  // Frames must be offered in order.
  bool wants(std::size_t frame) const { return taken_ < wanted_.size() && wanted_[taken_] == frame; }
  void take(ImageView frame);

  // Writes input `index` (clip by clip, and crop by crop within one) as [frames, height, width, RGB].
  void copy_input(int index, std::uint8_t* out) const;
  // The first input that has the same pixels as input `index`. For example, a short video's clips are equal.
  int original_of(int index) const;
  std::size_t bytes() const { return pixels_.size(); }

 private:
  std::size_t offset_of(std::size_t slot, int crop) const;

  View view_;
  std::vector<std::size_t> indices_;
  std::vector<std::size_t> wanted_;   // The distinct indices, in order.
  std::vector<std::uint8_t> pixels_;  // [wanted, crops, height, width, RGB]
  std::size_t taken_ = 0;
  Cropper cropper_;
};

struct DecodedVideo {
  std::vector<Clips> views;
  std::vector<std::size_t> damaged_frames;  // For each view, as if it had been the only one.
  double seconds = 0;
};

// Decodes once for all the views, converting only frames that one of them wants. Throws VideoError.
DecodedVideo decode_views(const VideoSource& source, std::span<const View> views);

}  // namespace reelmark::video
