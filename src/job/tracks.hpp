#pragma once

#include "plan.hpp"

namespace reelmark {

// Collective, after provide_features(). Reads or works out the tracks that the plan demands and the cache
// lacks, notes the videos that have none, and adds to `work`.
void provide_tracks(Plan& plan, IdentityMemo& memo, const Cluster& cluster, Json& work);

}  // namespace reelmark
