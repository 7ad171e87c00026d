#include "train/augment/augmentation.hpp"

#include <ATen/ATen.h>

#include "reelmark/video/frames.hpp"

namespace reelmark::train {
namespace {

const Names crops = {"centre", "resized", "rescaled"};  // In the order of Augmentation::Crop.

std::array<double, 2> parse_scales(const Setting& given) {
  const std::vector<Setting> ends = given.items();
  if (ends.size() != 2) given.reject("expected [least, most]");
  const double min = ends[0].number(1, 8);
  return {min, ends[1].number(min, 8)};
}

Size kept_size(Size source, const View& view, const Augmentation& augmentation) {
  // Dozens of clips wait in memory, and the published datasets are no larger.
  constexpr int default_limit = 480;
  const double scale = augmentation.crop == Augmentation::Crop::rescaled ? augmentation.scales[1] : 1;
  const int limit =
      std::max({default_limit, view.short_side, view.resize.height, view.resize.width,
                static_cast<int>(std::ceil(scale * std::max(view.crop.height, view.crop.width)))});
  return std::min(source.height, source.width) > limit ? resized_size({.short_side = limit}, source) : source;
}

}  // namespace

// The order of the keys is part of cache keys.
void Augmentation::read(const Options& options, const Names& settable) {
  const Options fixed({});
  // A key that the job may not set is read from an empty table, and so keeps its value.
  const auto source = [&](const std::string& key, const Json& value) -> const Options& {
    options.record(key, value);
    return settable.empty() || std::ranges::count(settable, key) > 0 ? options : fixed;
  };
  const auto number = [&](const char* key, double& value, double max, const char* help) {
    value = source(key, value).number(key, value, {0, max}, help);
  };
  const char* crop_help =
      "`centre` crops a clip as the test does. `resized` takes a random area with an aspect ratio from 3/4 "
      "to 4/3, and `rescaled` takes a random window of the frame at a random scale.";
  std::string name = crops.at(static_cast<std::size_t>(crop));
  name = source("crop", name).choice("crop", name, crops, crop_help);
  crop = static_cast<Crop>(std::ranges::find(crops, name) - crops.begin());
  const OptionInfo range{.key = "scales",
                         .help =
                             "The `rescaled` crop resizes the frame's short side to between these two "
                             "multiples of the crop's side. The draw is uniform in the inverse.",
                         .values = "Two numbers from 1 to 8, the smaller first",
                         .is_list = true};
  scales = source(range.key, scales).custom(range, scales, parse_scales);
  flip = source("flip", flip).flag("flip", flip, "Half of the clips are mirrored left to right.");
  const char* help = "A clip draws this many of RandAugment's operations, each applied half of the time.";
  rand_augment = source("rand_augment", rand_augment).integer("rand_augment", rand_augment, {0, 16}, help);
  number("least_area", min_area, 1, "The `resized` crop covers at least this share of the frame.");
  number("colour_jitter", colour_jitter, 1,
         "Brightness, contrast and saturation change by up to this share, and hue by up to half of it.");
  number("magnitude", magnitude, 10,
         "RandAugment's operations have this magnitude, plus noise with a standard deviation of 0.5.");
  number("erase", erase, 1, "This is the chance that a box of 2 to 33 % of a clip is filled with noise.");
  number("mixup", mixup, 4,
         "Mixup blends two clips of a micro-batch, by a weight from a Beta distribution with this parameter. "
         "0 turns it off.");
  number("cutmix", cutmix, 4,
         "CutMix pastes in a box of another clip, whose area comes from a Beta distribution with this "
         "parameter. 0 turns it off, and if mixup is on too, a coin chooses between them.");
}

Json Augmentation::to_json() const {
  const Options defaults({});
  Augmentation(*this).read(defaults);
  return defaults.settings();
}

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

}  // namespace reelmark::train
