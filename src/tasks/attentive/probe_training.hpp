#pragma once

#include "tasks/attentive/probe_recipe.hpp"
#include "tasks/attentive/token_source.hpp"
#include "train/loop.hpp"

namespace reelmark::tasks {

// The order of training. The videos are dealt once into as many lanes as a batch has places. Each epoch
// shuffles every lane, and a batch takes one video from each. A rank has some of the lanes, so it reads the
// same videos in every epoch, which its node's page cache can keep, and the batches do not depend on the
// ranks.
class Lanes {
 public:
  struct Place {
    std::size_t item = 0;
    std::size_t step = 0;    // Within the epoch.
    std::size_t number = 0;  // Among the samples of all ranks and epochs.
  };

  Lanes(std::size_t items, std::size_t batch_size, std::uint64_t seed);

  std::size_t steps_per_epoch() const { return (dealt_.size() + lanes_ - 1) / lanes_; }
  // The last batch of an epoch may be smaller.
  std::size_t batch_size(std::size_t step) const;
  // One rank's share of an epoch, step by step.
  std::vector<Place> share(std::size_t epoch, std::size_t rank, std::size_t ranks) const;

 private:
  std::vector<std::size_t> dealt_;
  std::size_t lanes_;
  std::uint64_t seed_;
};

// A grid of probes that start alike and see the same batches.
struct ProbeTraining {
  ProbeRecipe recipe;
  std::vector<ProbeRates> grid;
  Videos videos;
  std::vector<int> labels;  // One for each of the videos.
  std::int64_t classes = 0;
  at::ScalarType type = at::kFloat;
  bool allows_tf32 = false;
  std::uint64_t seed = 0;
  TokenFeed feed;
};

// What the names of the weights of the grid's `index`-th probe start with.
std::string probe_prefix(std::size_t index);

// Collective. `config` must give the name, and where and when to save. The history has the probes' mean loss.
void train_probes(const ProbeTraining& training, TrainConfig config, const TensorSum& sum,
                  const Cluster& cluster);

}  // namespace reelmark::tasks
