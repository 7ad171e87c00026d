#pragma once

#include <array>
#include <optional>
#include "data/shapes.hpp"

namespace reelmark::metrics {

// A track's box in each scored frame, where it has one.
using BoxesByFrame = std::vector<std::optional<Box>>;

// Higher-order tracking accuracy at one threshold of overlap.
struct Hota {
  double threshold = 0;
  int hits = 0;
  int misses = 0;
  int false_boxes = 0;
  double detection = 0;
  double association = 0;
  double localisation = 1;
  double hota = 0;
};

// At 0.05, 0.1, ..., 0.95.
using HotaCurve = std::array<Hota, 19>;

HotaCurve hota_curve(const std::vector<BoxesByFrame>& truth, const std::vector<BoxesByFrame>& predicted);

}  // namespace reelmark::metrics
