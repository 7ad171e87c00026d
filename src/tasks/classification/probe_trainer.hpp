#pragma once

#include <unordered_map>

#include "tasks/classification/classification.hpp"

namespace reelmark::tasks {

struct ProbeSchedule {
  std::size_t epochs = 0;  // 0 leaves it to the trainer.
  std::size_t batch_size = 0;
  std::uint64_t seed = 0;
  bool allows_tf32 = false;
};

// Fits heads on parts of one dataset. Each rank reads its share of the features once, for all the fits.
// Everything here is collective.
class ProbeTrainer {
 public:
  ProbeTrainer(const Graph& graph, const Videos& videos, ProbeSchedule schedule, Cluster cluster);

  std::size_t epochs_for(std::size_t videos) const;

  // Trained on all of `train`: the head with the most validation hits; then the best places for the true
  // class; then the first. Without `val`, folds of `train` are held out.
  LinearHead search(const HeadGrid& grid, const Videos& train, const Videos& val) const;

  // One prediction for each of `test`, on the root.
  std::vector<Prediction> predict(const LinearHead& head, const Videos& test) const;

 private:
  Examples share_of(const Videos& videos) const;
  HeadTrainer trainer_on(const Videos& train) const;
  Schedule schedule_for(std::size_t videos) const;
  std::vector<HeadSettings> finalists(HeadTrainer& trainer, std::span<const HeadSettings> heads,
                                      const Examples& held_out) const;

  const Dataset* dataset_;
  ProbeSchedule schedule_;
  Cluster cluster_;
  std::unique_ptr<TensorSum> sum_;
  std::unordered_map<std::size_t, std::size_t> rows_;
  std::shared_ptr<const Matrix> features_;
  std::size_t width_ = 0;
};

}  // namespace reelmark::tasks
