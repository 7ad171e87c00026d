#pragma once

#include <vector>

#include "core/random.hpp"
#include "video/frame_times.hpp"
#include "video/view.hpp"

namespace reelmark {

// `picks` indices from 0 to count - 1, as NumPy's linspace gives them when truncated. One pick is 0.
std::vector<std::size_t> evenly_spaced(std::size_t count, std::size_t picks);

// Trokens tracks points in one frame of every so many, to come near `rate` a second.
std::size_t tracking_step(double fps, double rate = 10);

// The frames a second that the view counts in, or 0 if it goes by the frames' numbers.
double counted_rate(const View& view);
Timing timing_of(const View& view);

// The source frame of each of the view's clips x frames positions, clip by clip.
std::vector<std::size_t> sample_frames(const View& view, const FrameTimes& times);

// Those of one clip from a random place in the video. docs/augmentation.md gives the rules.
std::vector<std::size_t> training_frames(const View& view, const FrameTimes& times, RandomStream random);

Size resized_size(const View& view, Size source);

// The view's crops of the resized frame, in order along the axis with more room.
std::vector<Window> crop_windows(const View& view, Size resized);

}  // namespace reelmark
