#pragma once

#include "reelmark/engine/module.hpp"
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark::tasks {

Digest digest_of_files(const nn::Checkpoint& checkpoint);

// Reads `tracker_resolution` and `tracker_iterations`.
TrackerSettings read_tracker_settings(const Options& options);

// CoTracker3, as a module for the runner.
class CoTrackerWeights {
 public:
  // `file` is a path, or "random". Throws InputError.
  CoTrackerWeights(const Setting& file, TrackerSettings settings, std::uint64_t seed);

  std::shared_ptr<const Module> module(bool allows_tf32, const std::string& memory_advice) const;
  // `loaded` is such a module, which the runner has.
  ClipTracker on(Runner& runner, const Module& loaded) const;

  Digest weights;

 private:
  std::function<std::shared_ptr<Tracker>()> make_;
  std::shared_ptr<const Tracker> unloaded_;  // It can only resize frames.
};

}  // namespace reelmark::tasks
