#pragma once

#include "tasks/tracks/tracking.hpp"

namespace reelmark {

// From `tracker_resolution` and `tracker_iterations`.
TrackerSettings read_tracker(const Setting& settings);

// Gives `tracking` the CoTracker3 weights that a setting names: a path, or "random". Throws InputError.
void open_tracker(const Setting& weights, std::uint64_t seed, Tracking& tracking);

}  // namespace reelmark
