#pragma once

#include "../schooling.hpp"
#include "options.hpp"

namespace reelmark {

// Collective. `course` comes from `schooling`.
void train_trokens(Course course, const TrokensOptions& options, const Schooling& schooling,
                   const TaskData& data, const Cluster& cluster);

}  // namespace reelmark
