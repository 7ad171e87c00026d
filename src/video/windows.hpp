#pragma once

#include "reelmark/video/reader.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark::video {

// [crops, frames, height, width, RGB], valid during the call.
using TakeWindow = std::function<void(std::span<const std::uint8_t> pixels)>;

// Decodes a video once, and gives `take` one clip for each `step` seconds of it, holding no more frames than
// overlapping clips share. The view's frames are spread over the step or, at a stride or a rate, centred on
// it; its `clips` play no part. Returns the number of damaged frames. Throws VideoError.
std::size_t slide_windows(const VideoSource& source, const View& view, double step, const TakeWindow& take);

}  // namespace reelmark::video
