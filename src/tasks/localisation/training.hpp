#pragma once

#include "recipe.hpp"
#include "reelmark/tasks/localisation.hpp"
#include "reelmark/training/loop.hpp"

namespace reelmark {

struct LocalisationTraining {
  LocalisationRecipe recipe;  // Its batch is no larger than `videos`.
  std::size_t videos = 0;
  std::function<Timeline(std::size_t)> video;
  std::size_t classes = 0;
  std::uint64_t seed = 0;
};

// Collective. `course` gives the name and where to save. Any number of ranks takes the same steps.
void train_localisation(const LocalisationTraining& training, Course course, const Cluster& cluster);

}  // namespace reelmark
