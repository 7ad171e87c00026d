#pragma once

#include <algorithm>
#include "data/shapes.hpp"

namespace reelmark::metrics {

inline double area_of(const Box& box) {
  return std::max(0.0, box.right - box.left) * std::max(0.0, box.bottom - box.top);
}

// Intersection over union.
inline double box_overlap(const Box& one, const Box& other) {
  const double shared = area_of({.left = std::max(one.left, other.left),
                                 .top = std::max(one.top, other.top),
                                 .right = std::min(one.right, other.right),
                                 .bottom = std::min(one.bottom, other.bottom)});
  return shared > 0 ? shared / (area_of(one) + area_of(other) - shared) : 0;
}

}  // namespace reelmark::metrics
