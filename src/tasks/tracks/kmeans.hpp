#pragma once

#include <cstdint>
#include <vector>

#include "reelmark/video/image.hpp"

namespace reelmark::tasks {

struct Pixel {
  int y;
  int x;
};

// Divides the nonzero pixels of a row-major mask into `count` groups, and gives the member of each that is
// nearest its centre; or every pixel, if there are fewer than `count`.
// The groups are those of scikit-learn's KMeans(count, random_state=42) on the pixels' (y, x).
// In a mask of a few dozen pixels two seeds may be exactly as good, and it may take the other one.
std::vector<Pixel> spread_over(const std::uint8_t* mask, Size size, int count);

}  // namespace reelmark::tasks
