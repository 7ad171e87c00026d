#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reelmark/cluster/tensor_sum.hpp"
#include "reelmark/support/matrix.hpp"

namespace reelmark {

struct HeadSettings {
  bool standardise = true;  // Scale each feature to unit variance, rather than all by one factor.
  double learning_rate = 1;
  double weight_decay = 0;
};

// One head for each combination, with `standardise` changing slowest.
struct HeadGrid {
  std::vector<bool> standardise;
  std::vector<double> learning_rate;
  std::vector<double> weight_decay;

  std::size_t size() const { return standardise.size() * learning_rate.size() * weight_decay.size(); }
  HeadSettings at(std::size_t head) const;
};

// One rank's share of some labelled videos.
struct Examples {
  Matrix features;
  std::vector<int> labels;
  std::vector<std::size_t> positions;  // Of each row among all the group's examples.
  std::size_t total = 0;
};

struct Schedule {
  std::size_t epochs = 0;
  std::size_t batch_size = 0;  // Over the whole group.
  std::uint64_t seed = 0;
};

// How one head did on one example.
struct Verdict {
  int predicted = 0;
  int place = 0;  // Of the true class in the ranking, from 0. Equal scores rank by class number.
};

// Collective. Trains the whole grid of softmax classifiers at once, data-parallel, and judges each on
// this rank's `held_out` rows. Returns [head][row].
std::vector<std::vector<Verdict>> train_linear_heads(const Examples& train, const Examples& held_out,
                                                     int classes, const HeadGrid& grid,
                                                     const Schedule& schedule, const TensorSum& sum,
                                                     const Cluster& cluster);

}  // namespace reelmark
