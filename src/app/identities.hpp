#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// Only the root hashes checkpoints and feature files, so the other ranks read no memo.
IdentityMemo open_identity_memo(const std::filesystem::path& cache, const Group& world);

// Collective. Hashes each dataset's videos and notes the unreadable ones. The root also audits the splits.
// Throws InputError if a folder of frames needs a `frame_rate`, or if the audit forbids evaluating.
void identify_videos(Plan& plan, IdentityMemo& memo, const Group& world);

}  // namespace reelmark::app
