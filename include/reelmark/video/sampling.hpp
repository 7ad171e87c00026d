#pragma once

#include <vector>

#include "reelmark/support/random.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark {

// `picks` indices from 0 to count - 1, as NumPy's linspace gives them when truncated. One pick is 0.
std::vector<std::size_t> evenly_spaced(std::size_t count, std::size_t picks);

// Trokens tracks points in one frame of every so many, to come near `rate` a second.
std::size_t tracking_step(double fps, double rate = 10);

// The source frame of each of the view's clips x frames positions, clip by clip.
std::vector<std::size_t> sample_frames(const View& view, std::size_t frame_count, double fps);

// Those of one clip from a random place in the video. docs/augmentation.md gives the rules.
std::vector<std::size_t> training_frames(const View& view, std::size_t frame_count, double fps,
                                         RandomStream random);

Size resized_size(const View& view, Size source);

// The view's crops of the resized frame, in order along the axis with more room.
std::vector<Window> crop_windows(const View& view, Size resized);

}  // namespace reelmark
