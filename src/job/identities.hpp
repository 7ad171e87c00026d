#pragma once

#include "plan.hpp"

namespace reelmark {

// Collective. Fills in the sources' identities and missing videos and, on the root, the plan's findings.
void identify_videos(Plan& plan, IdentityMemo& memo, const Group& world);

}  // namespace reelmark
