#include "reelmark/video/frame_times.hpp"

#include <algorithm>
#include <cmath>

#include "video/readers.hpp"

namespace reelmark::video {

double FrameTimes::start_of(std::size_t frame) const {
  if (!is_variable()) return static_cast<double>(frame) / fps;
  const std::size_t known = std::min(frame, frames);
  return timestamps[known] - timestamps[0] + static_cast<double>(frame - known) / fps;
}

std::size_t FrameTimes::shown_at(double time) const {
  time = std::max(time, 0.0);
  if (!is_variable()) return static_cast<std::size_t>(time * fps + time_tolerance);
  // Matroska, FLV and ASF round their timestamps to milliseconds.
  constexpr double rounding = 0.0005 + time_tolerance;
  const double stamp = timestamps[0] + time + rounding;
  if (stamp >= timestamps.back()) return frames + static_cast<std::size_t>((stamp - timestamps.back()) * fps);
  return std::ranges::upper_bound(timestamps, stamp) - timestamps.begin() - 1;
}

std::size_t FrameTimes::nearest_to(double time) const {
  const auto distance = [&](std::size_t frame) { return std::abs(start_of(frame) - time); };
  const std::size_t frame = std::min(frames - 1, shown_at(time));
  return frame + 1 < frames && distance(frame + 1) < distance(frame) ? frame + 1 : frame;
}

}  // namespace reelmark::video
