#pragma once

#include <ATen/core/Tensor.h>

#include <ostream>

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

// Reads the clips around ascending keyframes of one video in one decode. The whole frame is kept, resized to
// the view's short side, or with `squashes` to its crop. Throws VideoError.
std::vector<KeyframeClip> test_clips(const Graph& graph, std::span<const Keyframe> keyframes, bool squashes);

// At a random scale and place, and perhaps flipped. Throws VideoError.
KeyframeClip training_clip(const Graph& graph, const Keyframe& keyframe, const Augmentation& augmentation,
                           RandomStream random);

// Which boxes count. Training takes the annotated ones too.
struct BoxChoice {
  double min_score = 0;
  bool trains = false;
};

// The keyframes of these videos that have a box that counts, in order.
std::vector<Keyframe> keyframes_of(const Graph& graph, std::span<const std::size_t> videos, BoxChoice choice);
bool has_keyframes(const Dataset& dataset, std::size_t video, BoxChoice choice);

// Keyframes that lie close together in one video, and so share their frames.
std::vector<std::span<const Keyframe>> runs_of(std::span<const Keyframe> keyframes);
// Stands for the video, the times, the boxes and, if it is for training, their actions.
Digest digest_of_run(const Graph& graph, std::span<const Keyframe> run, bool with_actions);

// In AVA's form. `scores` has a row for each person, and a column for each class.
void write_detections(std::ostream& out, const Dataset& dataset, std::span<const Keyframe> run,
                      const Matrix& scores);
void write_truth(std::ostream& out, const Dataset& dataset, Split split);

}  // namespace reelmark::tasks
