#pragma once

#include "tasks/finetune/batches.hpp"
#include "tasks/finetune/objective.hpp"
#include "tasks/finetune/reduced_copies.hpp"

namespace reelmark::tasks {

// One rank's training clips. Threads decode them ahead of their use, and the device augments them.
// A clip depends only on the seed and on its place among those of all ranks.
class ClipFeed {
 public:
  ClipFeed(const Recipe& recipe, const Objective& objective, const Graph& graph, const ReducedCopies& copies,
           std::uint64_t seed, const Cluster& cluster);

  std::size_t steps_per_epoch() const { return batches_.per_epoch(); }
  // Call it for the rank's own micro-batches, in order, from any step on.
  LabelledClips next(std::size_t step, std::size_t micro_batch);

 private:
  struct Clip {
    at::Tensor bytes;
    std::size_t video = 0;
    Segment span;
    bool backwards = false;
  };

  Clip read(std::size_t use, std::size_t number) const;

  const Recipe& recipe_;
  const Objective& objective_;
  const Graph& graph_;
  const ReducedCopies& copies_;
  Videos videos_;
  std::uint64_t seed_;
  c10::Device device_;
  std::int64_t classes_;
  Batches<Clip> batches_;  // Declared last, because its threads use the other members.
};

}  // namespace reelmark::tasks
