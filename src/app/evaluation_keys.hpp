#pragma once

#include "reelmark/tasks/task.hpp"

namespace reelmark::app {

// The keys that any evaluation may have.
struct EvaluationOptions {
  // `job_seed` is the default of `seed`.
  EvaluationOptions(const Options& options, std::uint64_t job_seed);

  std::optional<Setting> view;
  std::uint64_t seed = 0;
  bool audits_shortcuts = false;
};

Schema evaluation_schema();

// Checks the keys of every point of its sweep, and opens no file.
void check_evaluation(const Setting& evaluation);

// A copy of the evaluation for each point of its sweep.
std::vector<Setting> points_of(const Setting& evaluation);

}  // namespace reelmark::app
