#pragma once

#include "app/demands.hpp"
#include "report/results/results.hpp"

namespace reelmark {

// Adds the unit, and one for each shortcut. Throws InputError, at `asked`.
void plan_audit(Plan& plan, const Setting& asked, Unit unit, const Wish& wish, const Placement& placement);

// On the root, with a result for each unit. The altered units' go into the row of the one in order, and the
// videos that they leave unsolved into a list.
void fold_shortcuts(const Plan& plan, std::vector<Result>& results);

}  // namespace reelmark
