#pragma once

#include "plan.hpp"

namespace reelmark {

// Collective, after identify_videos(). Puts the tasks' first requests, and notes the videos that prove bad.
void provide_replies(Plan& plan, const Cluster& cluster);

// Collective, after the videos are surveyed. For each model, what those requests come to.
Json estimate_requests(const Plan& plan, const Group& world);

}  // namespace reelmark
