#pragma once

#include "objective.hpp"
#include "reelmark/support/read_ahead.hpp"
#include "reelmark/tasks/finetuning.hpp"

namespace reelmark {

// One rank's training clips. Threads decode them ahead of their use, and the device augments them.
// A clip depends only on the seed and on its place among those of all ranks.
class ClipFeed {
 public:
  ClipFeed(const Recipe& recipe, const Objective& objective, const TaskData& data, Videos videos,
           std::uint64_t seed, const Cluster& cluster);

  // The last, partial batch is left out.
  std::size_t steps_per_epoch() const {
    return videos_.size() * recipe_.clips_per_epoch / recipe_.batch_size;
  }
  // For the rank's own passes, in order, from any step on.
  LabelledClips next(std::size_t step, std::size_t pass);

 private:
  struct Clip {
    at::Tensor bytes;
    std::size_t video = 0;
    Segment span;
    bool backwards = false;
  };

  std::size_t video_at(std::size_t step, std::size_t place);
  Clip read(std::size_t step, std::size_t place);

  const Recipe& recipe_;
  const Objective& objective_;
  const TaskData& data_;
  Videos videos_;
  std::uint64_t seed_;
  c10::Device device_;
  std::size_t threads_;
  std::int64_t classes_;
  std::vector<std::size_t> own_places_;  // In a batch.

  std::mutex mutex_;
  std::map<std::size_t, Videos> orders_;  // Of the latest epochs.
  std::optional<ReadAhead<Clip>> clips_;  // Last, so that its threads end before the rest is destroyed.
};

}  // namespace reelmark
