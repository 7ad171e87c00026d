#pragma once

#include "reelmark/core/options.hpp"
#include "reelmark/engine/module.hpp"
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark::tasks {

// A value of the key `tracker` that looks at the videos, once it is planned for a row.
struct PlannedTracker {
  std::shared_ptr<const Module> module;
  Digest weights;  // Of any that are not the row's model's.
  std::function<double(std::int64_t frames, std::int64_t targets)> flops;
  std::function<std::unique_ptr<TrackerPass>(const std::vector<TrackPoint>& targets, Runner&)> start;
};

using TrackerPlanner = std::function<PlannedTracker(const Graph&)>;

// These read the tracker's options.
TrackerPlanner feature_tracker(const Options& options);
TrackerPlanner cotracker(const Options& options);

}  // namespace reelmark::tasks
