#pragma once

#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "tasks/few_shot/matchers/trokens/options.hpp"

namespace reelmark {

// Collective. `course` comes from `schooling`.
void train_trokens(TrainConfig config, const TrokensOptions& options, const EpisodicTraining& episodic,
                   const TaskData& data, const Cluster& cluster);

}  // namespace reelmark
