#pragma once

#include <vector>

#include "core/random.hpp"
#include "reelmark/video/image.hpp"

// RandAugment's operations that move no pixel, with Pillow's arithmetic.
namespace reelmark::video {

struct ColourChange {
  enum class Kind : std::uint8_t {
    equalise,
    invert,
    posterise,
    solarise,
    solarise_add,
    colour,
    contrast,
    brightness,
    sharpness
  };

  Kind kind = Kind::equalise;
  double strength = 0;   // From 0 to 1.
  bool lessens = false;  // Whether colour, contrast, brightness or sharpness goes down instead of up.
};

// Gives no changes half of the time, and otherwise two, which may be the same.
std::vector<ColourChange> draw_colour_changes(RandomStream random, double strength);

// The changed picture, with no gaps between its rows.
std::vector<std::uint8_t> changed(ImageView image, std::span<const ColourChange> changes);

}  // namespace reelmark::video
