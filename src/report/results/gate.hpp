#pragma once

#include "report/results/stored_run.hpp"

namespace reelmark::report {

// The options of `compare`.
struct Gate {
  std::string base_model;  // A model's name, "latest", "previous", "best", or empty for the default.
  std::string new_model;   // Takes the same values as base_model.
  std::string metric;      // Empty for each row's primary metric.
  double min_drop = 0;
  bool may_be_first = false;  // If set, a model with no predecessor is not an error.
};

// Returns what `compare --json` prints. `newer` may be the same object as `base`. Throws InputError if no
// rows can be paired.
Json compare_runs(const std::vector<StoredRun>& base, const std::vector<StoredRun>& newer, const Gate& gate);

}  // namespace reelmark::report
