#pragma once

#include <limits>

namespace reelmark {

// The frames shown in [start, end), in seconds from a video's first frame.
struct Segment {
  double start = 0;
  double end = std::numeric_limits<double>::infinity();

  bool operator==(const Segment&) const = default;
  bool whole() const { return *this == Segment{}; }
};

}  // namespace reelmark
