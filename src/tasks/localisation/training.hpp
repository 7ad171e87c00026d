#pragma once

#include "tasks/localisation/actionformer.hpp"
#include "tasks/localisation/recipe.hpp"
#include "train/loop.hpp"

namespace reelmark::tasks {

struct LocalisationTraining {
  LocalisationRecipe recipe;  // Its batch is no larger than `videos`.
  std::size_t videos = 0;
  std::function<Timeline(std::size_t)> video;
  std::size_t classes = 0;
  std::uint64_t seed = 0;
};

// Collective. `config` gives the name and where to save. Any number of ranks takes the same steps.
void train_localisation(const LocalisationTraining& training, TrainConfig config, const Cluster& cluster);

}  // namespace reelmark::tasks
