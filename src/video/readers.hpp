#pragma once

#include "reelmark/video/reader.hpp"

namespace reelmark::video {

std::unique_ptr<FrameReader> open_video_file(const VideoSource& source);
std::unique_ptr<FrameReader> open_frame_folder(const VideoSource& source);

// Absorbs the rounding of a time that was meant to fall exactly on a frame.
constexpr double time_tolerance = 1e-6;

inline bool is_before(double time, double bound) { return time < bound - time_tolerance; }

}  // namespace reelmark::video
