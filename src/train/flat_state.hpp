#pragma once

#include "train/gradient_sum.hpp"
#include "train/loop.hpp"

namespace reelmark::train {

// The weights, the optimiser's state and the best weights so far, as the rows of one matrix. The deepest
// layers come first, as their gradients do, and weights with the same lr and decay lie together.
class FlatState {
 public:
  FlatState(const nn::NamedTensors& initial, Optimiser optimiser, c10::Device device);

  const nn::NamedTensors& weights() const { return weights_; }
  nn::NamedTensors kept() const;
  void keep() const;
  nn::NamedTensors all() const;
  void copy_from_root(const TensorSum& sum, const Group& group) const;

  // The last bucket also holds batch norm's statistics and the loss.
  std::vector<Bucket> buckets(std::size_t bytes) const;
  at::Tensor loss() const;
  bool gradient_is_finite() const;

  // `count` is the number of optimiser steps so far, this one included.
  void update(double lr, double loss_scale, std::size_t count) const;
  void clear_gradient() const;

 private:
  struct Slot {
    std::string name;
    std::int64_t offset = 0;
    std::vector<std::int64_t> shape;
  };

  // A range of weights with one learning rate and one weight decay.
  struct ParamGroup {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    double lr_factor = 1;
    double decay = 0;
  };

  // A range of running statistics with one momentum.
  struct StatisticGroup {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    double momentum = 0;
  };

  nn::NamedTensors named(const at::Tensor& row) const;
  void update(const ParamGroup& group, double lr, const at::Tensor& count) const;

  Optimiser optimiser_;
  std::vector<Slot> slots_;
  std::vector<ParamGroup> groups_;
  std::vector<StatisticGroup> statistics_;
  std::int64_t trained_ = 0;  // The number of trained values. Batch norm's statistics follow them.
  at::Tensor rows_;
  at::Tensor gradient_;
  nn::NamedTensors weights_;
};

}  // namespace reelmark::train
