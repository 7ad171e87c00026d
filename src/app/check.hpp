#pragma once

#include "reelmark/app/run.hpp"
#include "reelmark/core/json.hpp"

namespace reelmark::app {

// Collective. On the root: the job's `problems`, its `plan`, its `features` and their `total`, as
// docs/troubleshooting.md describes them. It computes no features, and needs no GPU whatever the device.
Json check_job(const RunOptions& options, const Group& world);

}  // namespace reelmark::app
