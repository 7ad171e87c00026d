#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::metrics {

// The (row, column) pairs, one to one, whose gains have the largest sum. `gains` is laid out row by row.
std::vector<std::pair<std::size_t, std::size_t>> best_assignment(std::span<const double> gains,
                                                                 std::size_t rows, std::size_t columns);

}  // namespace reelmark::metrics
