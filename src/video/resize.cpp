#include "reelmark/video/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace reelmark {
namespace {

constexpr int fraction_bits = 22;  // Pillow's: a byte times a weight, with room for overshoot, fits 32 bits.
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

double kernel(Filter filter, bool antialias, double distance) {
  const double x = std::abs(distance);
  if (filter == Filter::bilinear) return std::max(0.0, 1 - x);
  const double a = antialias ? -0.5 : -0.75;  // Pillow's cubic, or OpenCV's.
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

std::uint8_t to_byte(std::int32_t sum) {
  return static_cast<std::uint8_t>(std::clamp(sum >> fraction_bits, 0, 255));
}

}  // namespace

Resizer::Taps Resizer::taps_for(int from, int to, int offset, int count, Filter filter, bool antialias) {
  const double scale = static_cast<double>(from) / to;
  const double stretch = antialias ? std::max(scale, 1.0) : 1;
  const double reach = from == to ? 0.5 : (filter == Filter::bilinear ? 1 : 2) * stretch;
  const int width = std::min(from, static_cast<int>(std::ceil(2 * reach)));
  Taps taps{.width = width};
  std::vector<double> weights(width);
  for (int position = offset; position < offset + count; ++position) {
    const double centre = (position + 0.5) * scale;
    const int begin = static_cast<int>(std::floor(centre - reach + 0.5));
    const int end = static_cast<int>(std::floor(centre + reach + 0.5));
    const int first = std::clamp(begin, 0, from - width);
    std::ranges::fill(weights, 0);
    for (int input = begin; input < end; ++input) {
      // Past the edge, Pillow drops a tap and OpenCV repeats the last pixel.
      if (antialias && (input < 0 || input >= from)) continue;
      weights[std::clamp(input - first, 0, width - 1)] +=
          kernel(filter, antialias, (input + 0.5 - centre) / stretch);
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    taps.first.push_back(first);
    for (const double weight : weights) {
      taps.weights.push_back(static_cast<std::int32_t>(std::lround(weight / total * (1 << fraction_bits))));
    }
  }
  return taps;
}

Resizer::Resizer(Size from, Size to, Window window, Filter filter, bool antialias)
    : across_(taps_for(from.width, to.width, window.left, window.size.width, filter, antialias)),
      down_(taps_for(from.height, to.height, window.top, window.size.height, filter, antialias)),
      clips_between_passes_(antialias),
      rows_(down_.width * rgb_bytes * window.size.width),
      sums_(rgb_bytes * window.size.width) {}

void Resizer::resize_row(const std::uint8_t* in, std::int16_t* out) const {
  const std::int32_t least = clips_between_passes_ ? 0 : INT16_MIN;
  const std::int32_t most = clips_between_passes_ ? 255 : INT16_MAX;
  const std::ptrdiff_t width = across_.width;
  const std::int32_t* weights = across_.weights.data();
  for (const int first : across_.first) {
    const std::uint8_t* pixel = in + rgb_bytes * first;
    std::int32_t red = one_half;
    std::int32_t green = one_half;
    std::int32_t blue = one_half;
    for (std::ptrdiff_t tap = 0; tap < width; ++tap, pixel += rgb_bytes, ++weights) {
      red += pixel[0] * *weights;
      green += pixel[1] * *weights;
      blue += pixel[2] * *weights;
    }
    for (const std::int32_t sum : {red, green, blue})
      *out++ = static_cast<std::int16_t>(std::clamp(sum >> fraction_bits, least, most));
  }
}

void Resizer::apply(ImageView image, std::uint8_t* out) {
  const std::ptrdiff_t length = std::ssize(sums_);
  const auto ring_row = [&](std::ptrdiff_t y) { return rows_.data() + y % down_.width * length; };
  const std::int32_t* weights = down_.weights.data();
  std::int32_t* sums = sums_.data();
  std::ptrdiff_t next_row = 0;
  for (const std::ptrdiff_t first : down_.first) {
    for (next_row = std::max(next_row, first); next_row < first + down_.width; ++next_row) {
      resize_row(image.row(next_row), ring_row(next_row));
    }
    std::fill_n(sums, length, one_half);
    for (std::ptrdiff_t y = first; y < first + down_.width; ++y) {
      const std::int16_t* row = ring_row(y);
      const std::int32_t weight = *weights++;
      for (std::ptrdiff_t i = 0; i < length; ++i) sums[i] += row[i] * weight;
    }
    out = std::transform(sums, sums + length, out, to_byte);
  }
}

}  // namespace reelmark
