#pragma once

#include <ATen/core/Tensor.h>

#include "core/random.hpp"
#include "video/reader.hpp"
#include "video/sampling.hpp"

// How a video becomes a training clip. All that is random comes from the stream that is passed in.
namespace reelmark {

struct Augmentation {
  enum class Crop : std::uint8_t { centre, resized, rescaled };

  Crop crop = Crop::centre;  // The view's; a random area resized to it; or a window at a random scale.
  double min_area = 0.08;
  std::array<double, 2> scales = {256.0 / 112, 340.0 / 112};  // The short side, over the crop's.
  bool flip = false;
  double colour_jitter = 0;  // For brightness, contrast and saturation. Hue gets half of it.
  int rand_augment = 0;      // How many operations.
  double magnitude = 7;
  double erase = 0;  // The chance.
  double mixup = 0;  // These two are the Beta distribution's parameter.
  double cutmix = 0;

  // Overrides these with a table's keys, and rejects any other key.
  void apply(const Setting& table);
  Json to_json() const;

  static Augmentation severe();
  static Augmentation videomae();
  static Augmentation charades();
};

// Whole frames as bytes, [frames, height, width, RGB], on the CPU. Large ones are shrunk.
// It calls no ATen operator that uses threads. Throws VideoError.
at::Tensor read_clip(const VideoSource& source, std::size_t frame_count, std::span<const std::size_t> frames,
                     const View& view, const Augmentation& augmentation);

// From such bytes, on any device, to normalised fp32 [frames, crop height, crop width, 3] on the same one.
// It never waits for the device.
at::Tensor augmented(const at::Tensor& bytes, const View& view, const Augmentation& augmentation,
                     RandomStream random);

struct LabelledClips {
  at::Tensor clips;    // [batch, frames, height, width, 3]
  at::Tensor targets;  // fp32 [batch, classes]
};

// Mixup or cutmix of each clip with the one at the mirrored place in the batch, if either is on.
LabelledClips mixed(const LabelledClips& batch, const Augmentation& augmentation, RandomStream random);

}  // namespace reelmark
