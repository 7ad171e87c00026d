#pragma once

#include "app/plan.hpp"
#include "report/results/results.hpp"

namespace reelmark {

// All that a task is given, but for the features themselves.
TaskData without_features(const Plan& plan, const Unit& unit);

// Collective. One result for each unit, on the root. A unit that fails is recorded, and the rest go on.
// A loss from the cache fails its rows, or with `throws_losses` is thrown once the others are stored.
// Videos that go bad meanwhile are added to the plan's.
std::vector<Result> evaluate(Plan& plan, const Cluster& cluster, bool throws_losses);

}  // namespace reelmark
