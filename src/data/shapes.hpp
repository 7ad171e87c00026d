#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>
#include "reelmark/core/layers.hpp"
#include "reelmark/core/segment.hpp"

namespace reelmark::data {

// Coordinates are fractions of the frame's width and height, from its top left.
struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  auto operator<=>(const Box&) const = default;
};

struct BoxTrack {
  int id = 0;
  std::vector<int> frames;  // Ascending.
  std::vector<Box> boxes;
  std::size_t query = 0;  // The index of the box that a tracker is given.

  bool operator==(const BoxTrack&) const = default;
};

struct PointTrack {
  int id = 0;
  std::vector<int> frames;  // Those in which it is visible, ascending. A tracker is given the first.
  std::vector<Point> points;

  bool operator==(const PointTrack&) const = default;
};

// A labelled stretch of time, such as an action or a sound.
struct Event {
  int label = 0;
  Segment when;

  bool operator==(const Event&) const = default;
};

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

}  // namespace reelmark::data
