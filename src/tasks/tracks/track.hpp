#pragma once

#include <cstdint>
#include <span>
#include "data/shapes.hpp"
#include "reelmark/core/matrix.hpp"

namespace reelmark::tasks {

// Where something is in one frame. A point is a box of no size.
struct TrackPoint {
  int frame = 0;
  Box box;
  bool visible = true;
};

// Of one thing, in ascending frames.
using Track = std::vector<TrackPoint>;

inline Box box_at(Point point) {
  return {.left = point.x, .top = point.y, .right = point.x, .bottom = point.y};
}

// Linear between two points, with the visibility of the nearer, and held beyond the first and the last.
TrackPoint point_at(const Track& path, int frame);

// As the cache holds them: a row for each point.
constexpr std::int64_t stored_point_bytes = 7 * sizeof(float);
Matrix stored_tracks(std::span<const Track> paths);
std::vector<Track> tracks_in(const Matrix& stored);

}  // namespace reelmark::tasks
