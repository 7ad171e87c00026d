#pragma once

#include <ATen/core/Tensor.h>
#include "core/random.hpp"
#include "data/keyframes.hpp"
#include "tasks/common.hpp"
#include "train/augment/augmentation.hpp"

namespace reelmark::tasks {

// The people of one keyframe that a task trains or tests on.
struct Keyframe {
  std::size_t video = 0;
  double stamp = 0;
  double seconds = 0;  // From the start of the file, once the videos' rates are known.
  std::vector<const Person*> people;
};

struct KeyframeClip {
  at::Tensor bytes;  // [frames, height, width, RGB]
  at::Tensor boxes;  // fp64 [people, (left, top, right, bottom)], in pixels.
};

// The clips round some ascending keyframes of one video, from one pass over it. The whole frame is kept: at
// the view's short side, or else squashed to its crop. Throws VideoError.
std::vector<KeyframeClip> test_clips(const Graph& graph, std::span<const Keyframe> keyframes, bool squashes);

// At a random scale and place, and perhaps flipped. Throws VideoError.
KeyframeClip training_clip(const Graph& graph, const Keyframe& keyframe, const Augmentation& augmentation,
                           RandomStream random);

}  // namespace reelmark::tasks
