#pragma once

#include <ATen/core/Tensor.h>
#include "reelmark/engine/module.hpp"
#include "tasks/counting/cycles.hpp"

namespace reelmark::tasks {

// Some consecutive frames of a video, each fitted into the view's crop between black bars.
// A long stretch keeps only those that were last asked for.
class Stretch {
 public:
  // Throws VideoError, as prepare() does.
  Stretch(const Graph& graph, std::size_t video, int first_frame, int frames);

  int frames() const { return frames_; }
  // Reads what the guesses need in one pass.
  void prepare(std::span<const Cycles> guesses);
  // For guesses that have been prepared.
  Inputs inputs(std::span<const Cycles> guesses) const;
  // One clip for training, normalised.
  at::Tensor clip(const Cycles& guess, bool flips, c10::Device device) const;

 private:
  void read(const std::vector<int>& wanted);

  const Graph* graph_;
  std::size_t video_;
  int first_frame_;
  int frames_;
  std::map<int, at::Tensor> pictures_;
};

// From bytes [clips, frames, height, width, RGB]. `outside` [clips, frames] marks the frames beyond the
// stretch.
at::Tensor normalised_clips(const at::Tensor& bytes, const at::Tensor& outside, const View& view);

}  // namespace reelmark::tasks
