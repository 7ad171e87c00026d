#pragma once

#include "train/gradient_sum.hpp"
#include "train/loop.hpp"

namespace reelmark {

// The weights, their optimiser's state and the best weights so far, as the rows of one matrix. The deepest
// layers come first, so gradients are complete in the order of the row, and like weights lie together.
class FlatState {
 public:
  FlatState(const NamedTensors& initial, Optimiser optimiser, c10::Device device);

  const NamedTensors& weights() const { return weights_; }
  NamedTensors kept() const;
  void keep() const;
  NamedTensors all() const;
  void copy_from_root(const TensorSum& sum, const Group& group) const;

  // The last has the statistics and the loss too.
  std::vector<Bucket> buckets(std::size_t bytes) const;
  at::Tensor loss() const;
  bool gradient_is_finite() const;

  // `count` is the number of updates, with this one.
  void update(double rate, double loss_scale, std::size_t count) const;
  void clear_gradient() const;

 private:
  struct Place {
    std::string name;
    std::int64_t offset = 0;
    std::vector<std::int64_t> shape;
  };

  // Neighbours that are updated alike.
  struct Run {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    double rate_factor = 1;
    double decay = 0;
  };

  NamedTensors named(const at::Tensor& row) const;
  void update(const Run& run, double rate, const at::Tensor& count) const;

  Optimiser optimiser_;
  std::vector<Place> places_;
  std::vector<Run> runs_;
  std::int64_t trained_ = 0;  // The statistics lie after this many values.
  at::Tensor rows_;
  at::Tensor gradient_;
  NamedTensors weights_;
};

}  // namespace reelmark
