#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// What scoring a row in one order of frames gave.
struct Outcome {
  std::optional<Failure> failure;
  Scores scores;
  double seconds = 0;
  bool is_reused = false;
};

// These are for the root.

void store_outcome(const PlannedRow& row, View::Order order, const Outcome& outcome);
// Empty unless the cache has it, and the output folder has the files that it names.
std::optional<Outcome> stored_outcome(const PlannedRow& row, View::Order order);

Row make_row(const Plan& plan, const PlannedRow& planned, Outcome outcome);

}  // namespace reelmark::app
