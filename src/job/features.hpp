#pragma once

#include "plan.hpp"

namespace reelmark {

// Collective. Computes whatever the plan demands and the cache lacks, and fills in the sources'
// identities and bad videos. Returns the `work` of results.json on the root.
Json provide_features(Plan& plan, IdentityMemo& memo, const Cluster& cluster, TimeReport& times);

}  // namespace reelmark
