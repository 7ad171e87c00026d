#pragma once

#include <ATen/core/Tensor.h>

#include "core/random.hpp"
#include "reelmark/core/options.hpp"
#include "reelmark/video/reader.hpp"
#include "video/reduced_copy.hpp"
#include "video/sampling.hpp"

// How a video becomes a training clip. All randomness comes from the stream that is passed in.
namespace reelmark::train {

// The members are described where read() declares them.
struct Augmentation {
  enum class Crop : std::uint8_t { centre, resized, rescaled };

  Crop crop = Crop::centre;
  double min_area = 0.08;
  std::array<double, 2> scales = {256.0 / 112, 340.0 / 112};
  bool flip = false;
  double colour_jitter = 0;
  int rand_augment = 0;
  double magnitude = 7;
  double erase = 0;
  double mixup = 0;
  double cutmix = 0;

  // Reads the `augment` table, within Options::nested(). The present values are the defaults. If `settable`
  // is not empty, the table may have only those keys, though the settings still get every value.
  void read(const Options& options, const Names& settable = {});
  // The settings that read() records.
  Json to_json() const;
};

// Whole frames as bytes, [frames, height, width, RGB], on the CPU. Large ones are shrunk.
// It calls no ATen operator that uses threads. Throws VideoError.
at::Tensor read_clip(const VideoSource& source, std::size_t frame_count, std::span<const std::size_t> frames,
                     const View& view, const Augmentation& augmentation);

// The smallest frame in which no crop of training has to be enlarged.
LeastSize least_size(const View& view, const Augmentation& augmentation);
// As read_clip(), from a reduced copy.
at::Tensor read_copied_clip(const std::filesystem::path& file, std::span<const std::size_t> frames);

// From read_clip()'s bytes to normalised fp32 [frames, height, width, 3], without waiting for their device.
at::Tensor augmented(const at::Tensor& bytes, const View& view, const Augmentation& augmentation,
                     RandomStream random);

struct LabelledClips {
  at::Tensor clips;    // [batch, frames, height, width, 3]
  at::Tensor targets;  // fp32 [batch, classes]
};

// Applies mixup or CutMix, if either is on. Clip i is mixed with clip (batch - 1 - i).
LabelledClips mixed(const LabelledClips& batch, const Augmentation& augmentation, RandomStream random);

}  // namespace reelmark::train
