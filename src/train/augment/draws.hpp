#pragma once

#include <optional>

#include "core/random.hpp"
#include "video/image.hpp"

// The distributions that augmentations draw from.
namespace reelmark {

double uniform(RandomStream& random, double least, double most);
double standard_normal(RandomStream& random);
double symmetric_beta(RandomStream& random, double alpha);

// Anywhere in `whole`.
Window random_window(RandomStream& random, Size whole, Size size);

struct Shapes {
  double min_area;  // As shares of the whole.
  double max_area;
  double max_aspect;  // Of either side over the other.
};

// Uniform in area and in the aspect's logarithm. Nothing if ten draws in a row do not fit.
std::optional<Window> random_shape(RandomStream& random, Size whole, const Shapes& shapes);

// The window of torchvision's RandomResizedCrop.
Window random_area(RandomStream& random, Size whole, double min_area);

}  // namespace reelmark
