#pragma once

#include <span>

#include "report/results/row.hpp"

namespace reelmark::report {

// What `run` prints: an aligned table for each evaluation. The rows of an evaluation must be adjacent.
std::string results_table(std::span<const Row> rows);

}  // namespace reelmark::report
