#pragma once

#include <ATen/core/Tensor.h>
#include "tasks/counting/cycles.hpp"
#include "tasks/task.hpp"

namespace reelmark {

// Some consecutive frames of a video, each fitted into the view's crop between black bars.
// A long stretch keeps only those that were last asked for.
class Stretch {
 public:
  // Throws VideoError, as clips() does.
  Stretch(const TaskData& data, std::size_t video, int first_frame, int frames);

  int frames() const { return frames_; }
  // Reads what the guesses need in one pass.
  void prepare(std::span<const Cycles> guesses);
  // The network's input [frames, height, width, 3] for a guess that has been prepared, if it is long.
  at::Tensor clip(const Cycles& guess, bool flips, c10::Device device) const;

 private:
  void read(const std::vector<int>& wanted);

  const TaskData* data_;
  std::size_t video_;
  int first_frame_;
  int frames_;
  std::map<int, at::Tensor> pictures_;
};

}  // namespace reelmark
