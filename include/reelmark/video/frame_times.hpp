#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::video {

// What a choice of frames depends on, beyond their count.
enum class Timing : std::uint8_t { none, average_rate, timestamps };

// When a video's frames are shown. The functions count seconds from the first frame, and go on past the
// last at the average rate.
struct FrameTimes {
  std::size_t frames = 0;
  double fps = 0;  // The average.
  // With a variable frame rate, the time in its file of each frame, followed by the end of the last.
  std::vector<double> timestamps;

  bool is_variable() const { return !timestamps.empty(); }
  double seconds() const { return start_of(frames); }
  double start_of(std::size_t frame) const;
  std::size_t shown_at(double time) const;
  // The earlier one on a tie.
  std::size_t nearest_to(double time) const;
};

}  // namespace reelmark::video
