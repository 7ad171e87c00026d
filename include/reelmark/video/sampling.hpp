#pragma once

#include <vector>

#include "reelmark/video/view.hpp"

namespace reelmark {

// The source frame of each of the view's clips x frames positions, clip by clip.
std::vector<std::size_t> sample_frames(const View& view, std::size_t frame_count, double fps);

Size resized_size(const View& view, Size source);

// The view's crops of the resized frame, in order along the axis with more room.
std::vector<Window> crop_windows(const View& view, Size resized);

}  // namespace reelmark
