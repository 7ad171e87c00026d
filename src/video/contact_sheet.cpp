#include "video/contact_sheet.hpp"

#include <algorithm>
#include <cmath>

#include "video/pictures.hpp"
#include "video/sampling.hpp"

namespace reelmark::video {

std::string contact_sheet(const Clips& clips, const View& view, int input, const SheetLayout& layout) {
  constexpr int gap = 2;
  constexpr std::uint8_t white = 255;
  std::vector<std::uint8_t> frames(view.input_bytes());
  clips.copy_input(input, frames.data());

  const double scale = std::min(1.0, 1.0 * layout.frame_height / view.crop.height);
  const Size tile = {.height = std::min(view.crop.height, layout.frame_height),
                     .width = std::max(1, static_cast<int>(std::lrint(view.crop.width * scale)))};
  const std::vector<std::size_t> shown =
      evenly_spaced(view.frames, std::min<std::size_t>(view.frames, layout.frames));
  const std::size_t columns = std::min(layout.columns, shown.size());
  const std::size_t lines = (shown.size() + columns - 1) / columns;
  const Size size = {.height = static_cast<int>(lines) * (tile.height + gap) - gap,
                     .width = static_cast<int>(columns) * (tile.width + gap) - gap};

  std::vector<std::uint8_t> sheet(size.bytes(), white);
  std::vector<std::uint8_t> small(tile.bytes());
  FrameResizer resizer(tile, Filter::bicubic, true);
  for (std::size_t i = 0; i < shown.size(); ++i) {
    resizer.apply({.pixels = &frames[shown[i] * view.crop.bytes()],
                   .size = view.crop,
                   .stride = rgb_bytes * view.crop.width},
                  small.data());
    const std::size_t top = i / columns * (tile.height + gap);
    const std::size_t left = i % columns * (tile.width + gap);
    for (std::ptrdiff_t y = 0; y < tile.height; ++y) {
      std::copy_n(&small[rgb_bytes * y * tile.width], rgb_bytes * tile.width,
                  &sheet[rgb_bytes * ((top + y) * size.width + left)]);
    }
  }
  return JpegEncoder(size.height)({.pixels = sheet.data(), .size = size, .stride = rgb_bytes * size.width});
}

}  // namespace reelmark::video
