#pragma once

#include "reelmark/engine/module.hpp"
#include "tasks/counting/cycles.hpp"

namespace reelmark::tasks {

// Some consecutive frames of a video, each fitted into the view's crop between black bars.
// A long range holds only the frames that prepare() last read.
class FrameRange {
 public:
  // Throws VideoError, as prepare() does.
  FrameRange(const Graph& graph, std::size_t video, int first_frame, int frames);

  int frames() const { return frames_; }
  // Decodes the frames that the guesses need, unless the whole range is already held.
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

// `bytes` is [clips, frames, height, width, RGB]. `outside` [clips, frames] marks frames beyond the range.
at::Tensor normalised_clips(const at::Tensor& bytes, const at::Tensor& outside, const View& view);

}  // namespace reelmark::tasks
