#pragma once

#include "plan.hpp"
#include "reelmark/results/results.hpp"

namespace reelmark {

// On the root, with a result for each unit. The altered units' go into the row of the one in order, and the
// videos that they leave unsolved into a list.
void fold_shortcuts(const Plan& plan, std::vector<Result>& results);

}  // namespace reelmark
