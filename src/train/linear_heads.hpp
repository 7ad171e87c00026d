#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dist/tensor_sum.hpp"
#include "reelmark/core/matrix.hpp"
#include "train/prediction.hpp"

namespace reelmark::train {

struct HeadSettings {
  bool standardise = true;  // Scale each feature to unit variance, rather than all by one factor.
  double learning_rate = 1;
  double weight_decay = 0;
};

struct HeadGrid {
  std::vector<bool> standardise;
  std::vector<double> learning_rate;
  std::vector<double> weight_decay;

  std::size_t size() const { return standardise.size() * learning_rate.size() * weight_decay.size(); }
  // Every combination, with `standardise` changing slowest.
  std::vector<HeadSettings> points() const;
};

// One rank's share of some labelled videos.
struct Examples {
  Matrix features;
  std::vector<int> labels;
  std::vector<std::size_t> positions;  // Each row's index among the examples of all ranks.
  std::size_t total = 0;
};

struct Schedule {
  std::size_t steps = 0;
  std::size_t batch_size = 0;  // The largest batch, counted over all ranks.
  std::uint64_t seed = 0;
  bool allows_tf32 = false;
};

// An epoch is cut into equal batches, so that there is no short, noisy last one.
inline std::size_t batches_in_epoch(std::size_t examples, std::size_t batch_size) {
  return (examples + batch_size - 1) / batch_size;
}

// Its logits are (features - centre) weights + bias.
struct LinearHead {
  HeadSettings settings;
  Matrix centre;   // [1, D]
  Matrix weights;  // [D, classes]
  Matrix bias;     // [1, classes]
};

// Trains softmax classifiers on one set of examples, data-parallel. Everything here is collective.
class HeadTrainer {
 public:
  HeadTrainer(Examples train, int classes, const TensorSum& sum, const Cluster& cluster);
  ~HeadTrainer();

  // Consecutive heads with the same `standardise` train together, as one matrix.
  std::vector<LinearHead> fit(std::span<const HeadSettings> heads, const Schedule& schedule);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// One prediction for each of this rank's examples.
std::vector<Prediction> predict_with(const LinearHead& head, const Examples& examples,
                                     const Placement& placement);
// Only each prediction's `place`, which is all that a search needs.
std::vector<int> places_with(const LinearHead& head, const Examples& examples, const Placement& placement);

}  // namespace reelmark::train
