#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// Adds to `row` how much of its score each of the `altered` rows loses, and lists the videos that no shortcut
// solves in the output folder. If the last of them has failed, the row becomes partial instead.
void add_shortcut_audit(const PlannedRow& planned, Row& row, std::span<const Row> altered);

}  // namespace reelmark::app
