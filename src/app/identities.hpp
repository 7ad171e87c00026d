#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// Collective. Fills in the sources' identities and unreadable videos and, on the root, the plan's findings.
// Throws InputError if the job needs the rate of a folder of frames, and has not been given it, or
// if it would evaluate in spite of a finding that is an error.
void identify_videos(Plan& plan, IdentityMemo& memo, const Group& world);

}  // namespace reelmark::app
