#pragma once

#include "app/plan.hpp"
#include "core/time_report.hpp"
#include "dist/watchdog.hpp"

namespace reelmark::app {

// A job that is under way, with all that comes before training in the cache.
struct Execution {
  TimeReport times;
  Cluster cluster;
  IdentityMemo memo;
  Plan plan;
  Json work = {{"videos_decoded", 0}, {"features_computed", 0}, {"features_reused", 0}};
  std::set<std::string> logged;  // What has been said of bad videos.
  bool will_retry = true;        // Whether a CacheLoss is to be thrown.
};

// Collective. Also opens the quarantine.
Watchdog watch(const RunOptions& options, const Group& world);

// Collective. Plans the job, computes what the cache lacks and calls `finish`, as the owner of the output
// folder and under a watchdog. After a CacheLoss it does the last two again.
RunSummary execute(const RunOptions& options, Goal goal, const Group& world,
                   const std::function<RunSummary(Execution&)>& finish);

}  // namespace reelmark::app
