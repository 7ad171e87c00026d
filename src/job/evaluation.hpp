#pragma once

#include "plan.hpp"
#include "reelmark/results/results.hpp"

namespace reelmark {

// All that a task is given, but for the features themselves.
TaskData without_features(const Plan& plan, const Demand& demand);

// Collective. One result for each unit, on the root. A unit that fails is recorded, and the rest go on.
std::vector<Result> evaluate(const Plan& plan, const Cluster& cluster);

}  // namespace reelmark
