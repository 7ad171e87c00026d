#pragma once

#include "app/plan.hpp"

namespace reelmark {

// Reads a member's weights, and runs an exported program once in each of its views, since only that shows
// whether it takes them. Throws InputError.
void try_member(const Plan& plan, const Member& member);

}  // namespace reelmark
