#include <ATen/ops/empty.h>

#include <cmath>
#include <cstring>

#include "train/augment/augmentation.hpp"
#include "video/frames.hpp"

namespace reelmark {
namespace {

Size kept_size(Size source, const View& view, const Augmentation& augmentation) {
  constexpr int default_limit = 480;  // Clips wait in memory by the dozen, and the published data is no larger.
  const double scale = augmentation.crop == Augmentation::Crop::rescaled ? augmentation.scales[1] : 1;
  const int limit =
      std::max({default_limit, view.short_side, view.resize.height, view.resize.width,
                static_cast<int>(std::ceil(scale * std::max(view.crop.height, view.crop.width)))});
  return std::min(source.height, source.width) > limit ? resized_size({.short_side = limit}, source) : source;
}

}  // namespace

at::Tensor read_clip(const VideoSource& source, std::size_t frame_count, std::span<const std::size_t> frames,
                     const View& view, const Augmentation& augmentation) {
  std::vector wanted(frames.begin(), frames.end());
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  at::Tensor bytes;
  Size size;
  std::optional<FrameResizer> frame_resizer;
  read_frames(source, frame_count, wanted, [&](std::size_t place, ImageView image) {
    if (!frame_resizer) {  // A stream may change size midway, and the clip keeps its first frame's.
      size = kept_size(image.size, view, augmentation);
      frame_resizer.emplace(size, Filter::bilinear, true);
      bytes = at::empty({std::ssize(frames), size.height, size.width, rgb_bytes}, at::kByte);
    }
    const std::ptrdiff_t row = rgb_bytes * size.width;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (frames[i] != wanted[place]) continue;
      std::uint8_t* out = bytes.data_ptr<std::uint8_t>() + i * size.bytes();
      if (image.size != size) {
        frame_resizer->apply(image, out);
        continue;
      }
      for (int y = 0; y < size.height; ++y) std::memcpy(out + y * row, image.row(y), row);
    }
  });
  return bytes;
}

}  // namespace reelmark
