#include "train/augment/draws.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reelmark::train {
namespace {

double log_uniform(RandomStream& random) { return std::log(1 - random.uniform()); }

int rounded(double value) { return static_cast<int>(std::lrint(value)); }

}  // namespace

double uniform(RandomStream& random, double min, double max) { return std::lerp(min, max, random.uniform()); }

double standard_normal(RandomStream& random) {
  const double radius = std::sqrt(-2 * log_uniform(random));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

// Jöhnk's method, in logarithms so that a small alpha does not underflow.
double symmetric_beta(RandomStream& random, double alpha) {
  for (;;) {
    const double x = log_uniform(random);
    const double y = log_uniform(random);
    if (std::exp(x / alpha) + std::exp(y / alpha) <= 1) return 1 / (1 + std::exp((y - x) / alpha));
  }
}

Window random_window(RandomStream& random, Size whole, Size size) {
  return {.top = static_cast<int>(random.below(whole.height - size.height + 1)),
          .left = static_cast<int>(random.below(whole.width - size.width + 1)),
          .size = size};
}

std::optional<Window> random_shape(RandomStream& random, Size whole, const Shapes& shapes) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = uniform(random, shapes.min_area, shapes.max_area) * whole.height * whole.width;
    const double aspect = std::pow(shapes.max_aspect, uniform(random, -1, 1));
    const Size size = {.height = rounded(std::sqrt(area / aspect)),
                       .width = rounded(std::sqrt(area * aspect))};
    if (std::min(size.height, size.width) > 0 && size.height <= whole.height && size.width <= whole.width)
      return random_window(random, whole, size);
  }
  return std::nullopt;
}

Window random_area(RandomStream& random, Size whole, double min_area) {
  const Size central = {.height = std::min(whole.height, rounded(whole.width * max_crop_aspect)),
                        .width = std::min(whole.width, rounded(whole.height * max_crop_aspect))};
  return random_shape(random, whole, {.min_area = min_area, .max_area = 1, .max_aspect = max_crop_aspect})
      .value_or(Window{.top = (whole.height - central.height) / 2,
                       .left = (whole.width - central.width) / 2,
                       .size = central});
}

}  // namespace reelmark::train
