#include "tasks/tracks/tracker_options.hpp"
#include <fmt/format.h>
#include "tasks/few_shot/matchers/episodic_training.hpp"

namespace reelmark {

TrackerSettings read_tracker(const Setting& settings) {
  TrackerSettings tracker;
  tracker.iterations =
      static_cast<int>(settings.integer_or("tracker_iterations", tracker.iterations, 1, 100));
  const Setting* resolution = settings.find("tracker_resolution");
  if (resolution == nullptr) return tracker;
  tracker.resolution = read_size(*resolution);
  for (const int side : {tracker.resolution.height, tracker.resolution.width}) {
    if (side >= TrackerSettings::smallest_side && side % TrackerSettings::side_step == 0) continue;
    resolution->reject(fmt::format("expected multiples of {}, from {}", TrackerSettings::side_step,
                                   TrackerSettings::smallest_side));
  }
  return tracker;
}

void open_tracker(const Setting& weights, std::uint64_t seed, Tracking& tracking) {
  if (weights.text() == "random") {
    tracking.seed = seed;
    tracking.weights = digest_of(fmt::format("random {}", seed));
  } else {
    tracking.checkpoint = open_checkpoint(weights.path());
    tracking.weights = digest_of_files(*tracking.checkpoint);
  }
  const Tracker checked(tracking.checkpoint, tracking.tracker, seed);
}

}  // namespace reelmark
