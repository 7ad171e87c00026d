#pragma once

#include "report/results/stored_run.hpp"

namespace reelmark {

struct Gate {
  std::string base_model;  // These two are a name, latest, previous, best or empty.
  std::string new_model;
  std::string metric;  // Empty for each row's primary one.
  double min_drop = 0;
  bool may_be_first = false;  // Then a model with none before it is no error.
};

// The object that docs/comparing.md describes. `fresh` may be `base` itself. Throws InputError if nothing
// pairs.
Json compare_runs(const std::vector<StoredRun>& base, const std::vector<StoredRun>& fresh, const Gate& gate);

}  // namespace reelmark
