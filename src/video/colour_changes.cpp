#include "video/colour_changes.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace reelmark::video {
namespace {

using Kind = ColourChange::Kind;
using Pixels = std::vector<std::uint8_t>;

template <class Map>
void map_values(Pixels& pixels, Map map) {
  for (std::uint8_t& value : pixels) value = static_cast<std::uint8_t>(map(value));
}

void equalise(Pixels& pixels, std::size_t channel) {
  std::array<std::size_t, 256> counts{};
  for (std::size_t i = channel; i < pixels.size(); i += 3) ++counts[pixels[i]];
  const std::size_t brightest = *std::find_if(counts.rbegin(), counts.rend(), [](auto n) { return n > 0; });
  const std::size_t step = (pixels.size() / 3 - brightest) / 255;
  if (step == 0) return;
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), step / 2);
  for (std::size_t& below : counts) below = std::min<std::size_t>(255, below / step);
  for (std::size_t i = channel; i < pixels.size(); i += 3) pixels[i] = counts[pixels[i]];
}

Pixels greyed(Pixels pixels) {
  for (std::size_t i = 0; i < pixels.size(); i += 3)
    std::fill_n(&pixels[i], 3,
                (pixels[i] * 19595 + pixels[i + 1] * 38470 + pixels[i + 2] * 7471 + 0x8000) >> 16);
  return pixels;
}

Pixels smoothed(const Pixels& pixels, Size size) {
  Pixels smooth = pixels;
  const std::ptrdiff_t stride = rgb_bytes * size.width;
  for (std::ptrdiff_t y = 1; y + 1 < size.height; ++y) {
    for (std::ptrdiff_t i = y * stride + 3; i < (y + 1) * stride - 3; ++i) {
      int sum = 4 * pixels[i];
      for (const std::ptrdiff_t at : {i - stride, i, i + stride})
        sum += pixels[at - 3] + pixels[at] + pixels[at + 3];
      smooth[i] = static_cast<std::uint8_t>((sum + 6) / 13);
    }
  }
  return smooth;
}

// The picture at an enhancement factor of 0, which Pillow calls the degenerate image.
Pixels without(Kind kind, const Pixels& pixels, Size size) {
  if (kind == Kind::colour) return greyed(pixels);
  if (kind == Kind::sharpness) return smoothed(pixels, size);
  Pixels flat = kind == Kind::contrast ? greyed(pixels) : Pixels(pixels.size());
  std::ranges::fill(flat, std::accumulate(flat.begin(), flat.end(), flat.size() / 2) / flat.size());
  return flat;
}

void apply(const ColourChange& change, Pixels& pixels, Size size) {
  const auto up_to = [&](int max) { return static_cast<int>(change.strength * max); };
  switch (change.kind) {
    case Kind::equalise:
      for (std::size_t channel = 0; channel < 3; ++channel) equalise(pixels, channel);
      return;
    case Kind::invert:
      return map_values(pixels, [](int value) { return 255 - value; });
    case Kind::posterise:
      return map_values(pixels, [lost = 4 + up_to(4)](int value) { return value >> lost << lost; });
    case Kind::solarise:
      return map_values(pixels,
                        [from = 256 - up_to(256)](int value) { return value < from ? value : 255 - value; });
    case Kind::solarise_add:
      return map_values(pixels,
                        [more = up_to(110)](int value) { return value < 128 ? value + more : value; });
    default:
      const auto factor = static_cast<float>(1 + (change.lessens ? -0.9 : 0.9) * change.strength);
      std::ranges::transform(
          pixels, without(change.kind, pixels, size), pixels.begin(), [&](float value, float base) {
            return static_cast<std::uint8_t>(std::clamp(base + factor * (value - base), 0.0F, 255.0F));
          });
  }
}

}  // namespace

std::vector<ColourChange> draw_colour_changes(RandomStream random, double strength) {
  // Trokens reseeds before each operation, so the two share whether they apply and which way.
  std::vector<ColourChange> changes(2 * random.below(2));
  const bool lessens = random.below(2) == 1;
  for (ColourChange& change : changes) {
    const std::size_t kinds = static_cast<std::size_t>(Kind::sharpness) + 1;
    change = {.kind = static_cast<Kind>(random.below(kinds)), .strength = strength, .lessens = lessens};
  }
  return changes;
}

Pixels changed(ImageView image, std::span<const ColourChange> changes) {
  Pixels pixels;
  pixels.reserve(image.size.bytes());
  for (int y = 0; y < image.size.height; ++y)
    pixels.insert(pixels.end(), image.row(y), image.row(y) + rgb_bytes * image.size.width);
  for (const ColourChange& change : changes) apply(change, pixels, image.size);
  return pixels;
}

}  // namespace reelmark::video
