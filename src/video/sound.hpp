#pragma once

#include <cmath>
#include "reelmark/video/reader.hpp"

namespace reelmark::video {

constexpr int sound_rate = 16000;  // Samples a second.

using TakeSound = std::function<void(std::span<const float> samples)>;

// Gives `take` the mono sound of the video or its segment, piece by piece, for `max_seconds` at most.
// Sample 0 goes with the first frame: a late start and gaps become silence. Returns the number of damaged
// packets. Throws VideoError, as for a video without sound.
std::size_t stream_sound(const VideoSource& source, const TakeSound& take, double max_seconds = INFINITY);

// The same samples, all at once.
std::vector<float> read_sound(const VideoSource& source, double max_seconds = INFINITY);

}  // namespace reelmark::video
