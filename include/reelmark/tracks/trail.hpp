#pragma once

#include <cstdint>
#include <span>
#include "reelmark/datasets/shapes.hpp"
#include "reelmark/support/matrix.hpp"

namespace reelmark {

// Where something is in one frame. A point is a box of no size.
struct Sighting {
  int frame = 0;
  Box box;
  bool visible = true;
};

// Of one thing, in ascending frames.
using Trail = std::vector<Sighting>;

inline Box box_at(Point point) {
  return {.left = point.x, .top = point.y, .right = point.x, .bottom = point.y};
}

// Linear between two sightings, with the visibility of the nearer, and held beyond the first and the last.
Sighting sighting_at(const Trail& trail, int frame);

// As the cache holds them: a row for each sighting.
constexpr std::int64_t stored_sighting_bytes = 7 * sizeof(float);
Matrix stored_trails(std::span<const Trail> trails);
std::vector<Trail> trails_in(const Matrix& stored);

}  // namespace reelmark
