#pragma once

#include <cstddef>
#include <cstdint>

#include "reelmark/core/layers.hpp"

namespace reelmark::video {

constexpr std::ptrdiff_t rgb_bytes = 3;

struct Size {
  int height = 0;
  int width = 0;

  bool operator==(const Size&) const = default;
  std::size_t bytes() const { return static_cast<std::size_t>(rgb_bytes * height * width); }
};

struct Window {
  int top = 0;
  int left = 0;
  Size size;
};

// Interleaved 8-bit RGB that something else owns.
struct ImageView {
  const std::uint8_t* pixels = nullptr;
  Size size;
  std::ptrdiff_t stride = 0;  // Bytes from one row to the next.

  const std::uint8_t* row(std::ptrdiff_t y) const { return pixels + y * stride; }
};

}  // namespace reelmark::video
