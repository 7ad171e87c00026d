#pragma once

#include <ATen/core/Tensor.h>

namespace reelmark::nn::ops {

// 1 - a b / (|a| |b| + epsilon) for every pair of frames. From `queries` [episodes, Q, T, D] and
// `supports` [episodes, G, T, D] to [query frame, support frame, episodes, Q, G]. Differentiable.
at::Tensor frame_costs(const at::Tensor& queries, const at::Tensor& supports, double epsilon);

struct FrameRule {
  double epsilon = 0;
  bool rectify = false;  // A ReLU on each query, and on each group's mean.
};

// Videos' frames, laid out for frame_costs() on many episodes.
class FrameBank {
 public:
  // `frames` is [videos, T, D].
  FrameBank(const at::Tensor& frames, FrameRule rule);

  // `queries` [episodes, Q] and `groups` [episodes, G, K] are videos' numbers, on the CPU. A group
  // stands for the frame-by-frame mean of its K videos. Thread-safe.
  at::Tensor costs(const at::Tensor& queries, const at::Tensor& groups) const;
  // About how much memory costs() takes for each pair of a query and a support video.
  std::int64_t floats_per_pair() const;

 private:
  at::Tensor by_kernels(const at::Tensor& queries, const at::Tensor& groups) const;

  FrameRule rule_;
  std::int64_t frames_;
  bool in_strips_;
  at::Tensor supports_;
  at::Tensor queries_;  // The same tensor as `supports_`, unless the rule rectifies.
};

}  // namespace reelmark::nn::ops
