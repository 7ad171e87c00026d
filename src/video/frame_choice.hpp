#pragma once

#include <cstdint>
#include <optional>
#include <vector>
#include "reelmark/core/json.hpp"
#include "reelmark/video/frame_times.hpp"

namespace reelmark::video {

// Which frames of a video a language model is shown.
struct FrameChoice {
  enum class Rule : std::uint8_t {
    timed,   // The nearest to each tick of `rate`, as BenchCheck has it.
    spread,  // From the first to the last, as lmms-eval has it.
    middle
  };

  Rule rule = Rule::timed;
  std::size_t max_frames = 512;
  double rate = 1;
  double seconds = 0;                 // The video's length, if it is known apart from its frames.
  std::optional<std::size_t> cut_at;  // Only the frames before it count.
  bool shuffles = false;

  // In the order in which they are shown.
  std::vector<std::size_t> frames(const FrameTimes& times) const;
  Json to_json() const;
};

// At most `max_count` evenly spaced indices below `count`, including the first and the last.
std::vector<std::size_t> thinned(std::size_t count, std::size_t max_count);

}  // namespace reelmark::video
