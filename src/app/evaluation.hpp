#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// Collective, after compute_inputs(). Trains, tests and scores what the cache lacks, and returns the rows on
// the root. A row that fails is recorded, and the others go on. With `throws_losses`, a loss from the cache
// is thrown once the other rows are stored.
std::vector<Row> evaluate(const Plan& plan, const Cluster& cluster, bool throws_losses);

}  // namespace reelmark::app
