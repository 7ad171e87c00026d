#pragma once

#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "tasks/few_shot/matchers/trokens/options.hpp"

namespace reelmark::tasks {

// Collective. `config` comes from `episodic`.
void train_trokens(TrainConfig config, const TrokensOptions& options, const EpisodicTraining& episodic,
                   const TrackedVideos& tracked, const Cluster& cluster);

}  // namespace reelmark::tasks
