#pragma once

#include "app/plan.hpp"

namespace reelmark {

// Collective, after provide_features(). Reads or works out the tracks that the plan demands and the cache
// lacks, notes the videos that have none, and adds to `work`.
void provide_tracks(Plan& plan, IdentityMemo& memo, const Cluster& cluster, Json& work);

// Collective. The same for only the tracks that come from files, which need no network. Returns what would
// have been thrown as InputError.
Names check_track_files(Plan& plan, IdentityMemo& memo, const Cluster& cluster);

}  // namespace reelmark
