#pragma once

#include <ATen/core/Tensor.h>

#include "tasks/classification/classification.hpp"

namespace reelmark::tasks {

// What a finetuned network is to tell of a clip: its class, the actions in it, or whether it runs backwards.
class Objective {
 public:
  Objective(const Dataset& dataset, bool of_direction) : dataset_(&dataset), of_direction_(of_direction) {}

  bool of_direction() const { return of_direction_; }
  bool multi_label() const { return !of_direction_ && dataset_->multi_label; }
  Names classes() const;

  // Sets to 1 the classes of the clip that shows `span` of a video, the end included.
  void mark(std::size_t video, Segment span, bool backwards, std::span<float> target) const;

  // From the logits of a video's views, [inputs, classes], to its scores.
  at::Tensor combine(const at::Tensor& logits) const;
  // `scores` has a row for each video. For the arrow of time it has two: forwards, then backwards.
  Scores score(const Videos& videos, const Matrix& scores) const;

 private:
  Scores score_actions(const Videos& videos, const Matrix& scores) const;
  Scores score_direction(const Videos& videos, const Matrix& scores) const;

  const Dataset* dataset_;
  bool of_direction_;
};

}  // namespace reelmark::tasks
