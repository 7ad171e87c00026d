#pragma once

#include "data/repetitions.hpp"
#include "tasks/counting/stretch.hpp"
#include "tasks/finetune/batches.hpp"

namespace reelmark::tasks {

// One rank's training. Each batch of stretches serves some steps in a row, and between them each stretch's
// guess follows what the head said of it.
class CycleFeed {
 public:
  static constexpr std::size_t steps_per_batch = 11;

  CycleFeed(const Finetuning& finetuning, const Graph& graph, std::vector<std::size_t> videos,
            const Cluster& cluster);

  std::size_t steps_per_epoch() const { return batches_.per_epoch() * steps_per_batch; }
  // For the rank's own passes, in order, from the first step of any batch on.
  at::Tensor loss(const nn::Context& forward, std::size_t step, std::size_t pass);

 private:
  struct Walk {
    std::shared_ptr<const Stretch> stretch;
    const Repetitions* truth = nullptr;
    int start = 0;  // Among the annotated frames.
    double cycle = 0;
    bool flips = false;
    Cycles guess;
  };

  Walk read(std::size_t use, std::size_t number) const;

  const Finetuning& finetuning_;
  const Graph& graph_;
  std::vector<std::size_t> videos_;
  c10::Device device_;
  std::map<std::size_t, Walk> walks_;  // By place in the batch.
  Batches<Walk> batches_;              // Last, as its threads use the rest.
};

}  // namespace reelmark::tasks
