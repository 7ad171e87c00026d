#pragma once

#include "app/plan.hpp"
#include "report/results/results.hpp"

namespace reelmark {

// On the root. `outcome` is what running the unit gave: its scores, or its `error`.
Result make_result(const Plan& plan, const Unit& unit, const Json& outcome);

// Stands for all that decides a unit's outcome.
Digest row_key(const Plan& plan, const Unit& unit);

}  // namespace reelmark
