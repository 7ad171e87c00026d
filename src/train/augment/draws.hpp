#pragma once

#include <optional>

#include "core/random.hpp"
#include "reelmark/video/image.hpp"

namespace reelmark::train {

double uniform(RandomStream& random, double min, double max);
double standard_normal(RandomStream& random);
double symmetric_beta(RandomStream& random, double alpha);

// A window of this size at a uniformly random place in `whole`.
Window random_window(RandomStream& random, Size whole, Size size);

struct Shapes {
  double min_area;  // The areas are shares of the frame's.
  double max_area;
  double max_aspect;  // The largest ratio of the long side to the short one.
};

// Uniform in area and in the aspect's logarithm. Nothing if ten draws in a row do not fit.
std::optional<Window> random_shape(RandomStream& random, Size whole, const Shapes& shapes);

constexpr double max_crop_aspect = 4.0 / 3;

// The window of torchvision's RandomResizedCrop.
Window random_area(RandomStream& random, Size whole, double min_area);

}  // namespace reelmark::train
