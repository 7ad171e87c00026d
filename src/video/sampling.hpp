#pragma once

#include <vector>

#include "core/random.hpp"
#include "reelmark/video/frame_times.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark::video {

// `picks` indices from 0 to count - 1, as NumPy's linspace gives them when truncated. One pick is 0.
std::vector<std::size_t> evenly_spaced(std::size_t count, std::size_t picks);

// The stride at which Trokens tracks points, which gives about `rate` frames per second.
std::size_t tracking_step(double fps, double rate = 10);

// The frame rate at which the view counts frames, or 0 if it uses the video's own frame numbers.
double sampling_fps(const View& view);
Timing timing_of(const View& view);

// The source frame of each of the view's clips x frames positions, clip by clip.
std::vector<std::size_t> sample_frames(const View& view, const FrameTimes& times);

// The source frames of one training clip, from a random place in the video. See docs/classification.md.
std::vector<std::size_t> training_frames(const View& view, const FrameTimes& times, RandomStream random);

// The same for each of the view's clips in turn, for a head that sees them all together.
std::vector<std::size_t> joined_training_frames(const View& view, const FrameTimes& times,
                                                RandomStream random);

Size resized_size(const View& view, Size source);

// The view's crops of the resized frame, in order along the axis with more room.
std::vector<Window> crop_windows(const View& view, Size resized);

}  // namespace reelmark::video
