#pragma once

#include "app/plan.hpp"

namespace reelmark {

// These two throw InputError. The second gives a task the models that it consults.
const Endpoint& open_endpoint(Plan& plan, const Setting& settings);
void introduce_models(Plan& plan, Task& task);

// Collective, after identify_videos(). Puts the tasks' first requests, and notes the videos that prove bad.
void provide_replies(Plan& plan, const Cluster& cluster);

// Collective, after the videos are surveyed. For each model, what those requests come to.
Json estimate_requests(const Plan& plan, const Group& world);

}  // namespace reelmark
