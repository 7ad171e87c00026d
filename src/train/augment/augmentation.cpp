#include "train/augment/augmentation.hpp"

#include <ATen/ATen.h>

#include "reelmark/video/frames.hpp"
#include "train/augment/draws.hpp"
#include "train/augment/operations.hpp"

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

using TakeFrame = std::function<void(std::size_t place, ImageView image)>;

// `read` gives the sorted, distinct frames, and `size_for` the clip's size from that of the first.
at::Tensor gathered(std::span<const std::size_t> frames,
                    const std::function<void(std::span<const std::size_t>, const TakeFrame&)>& read,
                    const std::function<Size(Size)>& size_for) {
  std::vector wanted(frames.begin(), frames.end());
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  at::Tensor bytes;
  Size size;
  std::optional<FrameResizer> frame_resizer;
  read(wanted, [&](std::size_t place, ImageView image) {
    if (!frame_resizer) {  // A stream may change size midway, and the clip keeps its first frame's.
      size = size_for(image.size);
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

// From here on frames are [frames, RGB, height, width], and all frames of a clip get the same change.
Size size_of(const at::Tensor& frames) {
  return {.height = static_cast<int>(frames.size(2)), .width = static_cast<int>(frames.size(3))};
}

at::Tensor window_of(const at::Tensor& frames, const Window& window) {
  return frames.narrow(2, window.top, window.size.height).narrow(3, window.left, window.size.width);
}

bool coin_flip(RandomStream& random) { return random.below(2) == 1; }

at::Tensor resized(const at::Tensor& frames, Size size, const View& view) {
  const at::Tensor from = frames.to(at::kFloat);
  const std::array<std::int64_t, 2> to = {size.height, size.width};
  if (view.filter == Filter::bilinear)
    return view.antialias ? at::_upsample_bilinear2d_aa(from, to, false)
                          : at::upsample_bilinear2d(from, to, false);
  return (view.antialias ? at::_upsample_bicubic2d_aa(from, to, false)
                         : at::upsample_bicubic2d(from, to, false))
      .clamp_(0, 255);
}

at::Tensor cropped(const at::Tensor& frames, View view, const Augmentation& augmentation,
                   RandomStream& random) {
  if (augmentation.crop == Augmentation::Crop::resized)
    return resized(window_of(frames, random_area(random, size_of(frames), augmentation.min_area)), view.crop,
                   view);
  const bool rescaled = augmentation.crop == Augmentation::Crop::rescaled;
  if (rescaled) {
    const double inverse = uniform(random, 1 / augmentation.scales[1], 1 / augmentation.scales[0]);
    view.short_side = static_cast<int>(std::lrint(std::max(view.crop.height, view.crop.width) / inverse));
  }
  view.crops = 1;
  const Size size = resized_size(view, size_of(frames));
  return window_of(resized(frames, size, view),
                   rescaled ? random_window(random, size, view.crop) : crop_windows(view, size)[0]);
}

// One of RandAugment's fifteen operations, or half of the time none.
at::Tensor rand_augment_step(const at::Tensor& frames, double magnitude, RandomStream& random) {
  if (coin_flip(random)) return frames;
  const double strength = std::clamp((magnitude + standard_normal(random) / 2) / 10, 0.0, 1.0);
  const bool lessens = coin_flip(random);
  const double amount = lessens ? -strength : strength;
  const Size size = size_of(frames);
  const std::array<Affine, 5> warps = {rotation(size, 30 * amount),
                                       {1, 0.3 * amount, 0, 0, 1, 0},
                                       {1, 0, 0, 0.3 * amount, 1, 0},
                                       {1, 0, 0.45 * amount * size.width, 0, 1, 0},
                                       {1, 0, 0, 0, 1, 0.45 * amount * size.height}};
  constexpr std::size_t colour_kinds = static_cast<std::size_t>(ColourChange::Kind::sharpness) + 1;
  const std::size_t choice = random.below(colour_kinds + 1 + warps.size());
  const at::Tensor values = frames.to(at::kFloat).contiguous();
  if (choice < colour_kinds)
    return changed(
        values, {.kind = static_cast<ColourChange::Kind>(choice), .strength = strength, .lessens = lessens});
  return choice == colour_kinds ? autocontrasted(values)
                                : warped(values, warps.at(choice - colour_kinds - 1));
}

at::Tensor randomly_jittered(at::Tensor frames, double max_change, RandomStream& random) {
  std::array order = {Jitter::brightness, Jitter::contrast, Jitter::saturation, Jitter::hue};
  random.shuffle<Jitter>(order);
  frames = frames.contiguous();
  for (const Jitter what : order) {
    const double amount = uniform(random, -max_change, max_change);
    frames = jittered(frames, what, what == Jitter::hue ? amount / 2 : 1 + amount);
  }
  return frames;
}

// The result has its channels last in memory.
at::Tensor normalised(const at::Tensor& frames, const View& view) {
  std::array<at::Tensor, 3> channels;
  for (int i = 0; i < 3; ++i)
    channels.at(i) =
        (frames.select(1, view.bgr ? 2 - i : i) - 255 * view.mean.at(i)).div_(255 * view.std.at(i));
  return at::stack(channels, -1).permute({0, 3, 1, 2});
}

void erase(const at::Tensor& frames, RandomStream& random) {
  const auto window =
      random_shape(random, size_of(frames), {.min_area = 0.02, .max_area = 1.0 / 3, .max_aspect = 1 / 0.3});
  if (!window) return;
  at::Generator generator = at::globalContext().defaultGenerator(frames.device()).clone();
  generator.set_current_seed(random.next());
  const at::Tensor box = window_of(frames, *window);
  box.copy_(at::randn(box.sizes(), generator, frames.options()));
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
  return gathered(frames, std::bind_front(read_frames, std::cref(source), frame_count),
                  [&](Size size) { return kept_size(size, view, augmentation); });
}

LeastSize least_size(const View& view, const Augmentation& augmentation) {
  const double side = std::max(view.crop.height, view.crop.width);
  if (augmentation.crop == Augmentation::Crop::centre)
    return {.short_side = view.short_side, .sides = view.resize};
  if (augmentation.crop == Augmentation::Crop::rescaled)
    return {.short_side = static_cast<int>(std::ceil(augmentation.scales[1] * side))};
  // The narrowest window has the least area and the most uneven sides. With a large least area the window may
  // be the frame's full height instead.
  return {.short_side = static_cast<int>(side),
          .area = side * side * max_crop_aspect / std::max(augmentation.min_area, 1e-9)};
}

at::Tensor read_copied_clip(const std::filesystem::path& file, std::span<const std::size_t> frames) {
  return gathered(frames, std::bind_front(read_copied_frames, std::cref(file)), std::identity());
}

at::Tensor augmented(const at::Tensor& bytes, const View& view, const Augmentation& augmentation,
                     RandomStream random) {
  at::Tensor frames = bytes.permute({0, 3, 1, 2});
  for (int i = 0; i < augmentation.rand_augment; ++i)
    frames = rand_augment_step(frames, augmentation.magnitude, random);
  frames = cropped(frames, view, augmentation, random);
  if (augmentation.flip && coin_flip(random)) frames = frames.flip(3);
  if (augmentation.colour_jitter > 0) frames = randomly_jittered(frames, augmentation.colour_jitter, random);
  frames = normalised(frames, view);
  if (random.uniform() < augmentation.erase) erase(frames, random);
  return frames.permute({0, 2, 3, 1});
}

LabelledClips mixed(const LabelledClips& batch, const Augmentation& augmentation, RandomStream random) {
  if (augmentation.mixup == 0 && augmentation.cutmix == 0) return batch;
  const bool cut = augmentation.cutmix > 0 && (augmentation.mixup == 0 || coin_flip(random));
  double other_share = symmetric_beta(random, cut ? augmentation.cutmix : augmentation.mixup);
  at::Tensor clips;
  if (cut) {
    clips = batch.clips.clone();
    at::Tensor box = clips;
    for (const int axis : {2, 3}) {
      const auto side = static_cast<double>(clips.size(axis));
      const auto half = static_cast<std::int64_t>(side * std::sqrt(other_share) / 2);
      const auto centre = static_cast<std::int64_t>(random.below(clips.size(axis)));
      box = box.slice(axis, std::max<std::int64_t>(0, centre - half), centre + half);
    }
    box.copy_(box.flip(0));
    other_share = static_cast<double>(box.numel()) / static_cast<double>(clips.numel());
  } else {
    clips = at::lerp(batch.clips, batch.clips.flip(0), other_share);
  }
  return {.clips = clips, .targets = at::lerp(batch.targets, batch.targets.flip(0), other_share)};
}

}  // namespace reelmark::train
