#include "reelmark/video/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/kernels/kernels.hpp"

namespace reelmark::video {
namespace {

double kernel(Filter filter, bool antialias, double distance) {
  const double x = std::abs(distance);
  if (filter == Filter::bilinear) return std::max(0.0, 1 - x);
  const double a = antialias ? -0.5 : -0.75;  // Pillow's cubic, or OpenCV's.
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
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
      taps.weights.push_back(
          static_cast<std::int32_t>(std::lround(weight / total * (1 << kernels::tap_fraction_bits))));
    }
  }
  return taps;
}

Resizer::Resizer(Size from, Size to, Window window, Filter filter, bool antialias)
    : across_(taps_for(from.width, to.width, window.left, window.size.width, filter, antialias)),
      down_(taps_for(from.height, to.height, window.top, window.size.height, filter, antialias)),
      clips_between_passes_(antialias),
      rows_(down_.width * (rgb_bytes * window.size.width + 1)),
      in_use_(down_.width),
      last_row_(rgb_bytes * from.width + 1) {}

void Resizer::apply(ImageView image, std::uint8_t* out) {
  const kernels::Table& kernel = kernels::best();
  const kernels::Taps across{.first = across_.first.data(),
                             .weights = across_.weights.data(),
                             .width = across_.width,
                             .count = std::ssize(across_.first)};
  const std::ptrdiff_t length = rgb_bytes * across.count;
  // The kernel writes one value past a row, and reads one byte past it, which the image's last row lacks.
  const auto ring_row = [&](std::ptrdiff_t y) { return rows_.data() + y % down_.width * (length + 1); };
  const std::ptrdiff_t last = image.size.height - 1;
  std::copy_n(image.row(last), last_row_.size() - 1, last_row_.data());

  const std::int32_t* weights = down_.weights.data();
  std::ptrdiff_t next = 0;
  for (const std::ptrdiff_t first : down_.first) {
    for (next = std::max(next, first); next < first + down_.width; ++next)
      kernel.resize_across(across, next == last ? last_row_.data() : image.row(next), clips_between_passes_,
                           ring_row(next));
    for (std::ptrdiff_t tap = 0; tap < down_.width; ++tap) in_use_[tap] = ring_row(first + tap);
    kernel.resize_down(in_use_.data(), weights, down_.width, length, out);
    weights += down_.width;
    out += length;
  }
}

}  // namespace reelmark::video
