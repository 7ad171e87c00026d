#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reelmark/datasets/dataset.hpp"

namespace reelmark {

// Exactly `count` of the videos, as evenly over the classes as their sizes allow, in list order.
// A larger count with the same seed holds the smaller.
std::vector<std::size_t> balanced_subset(const Dataset& dataset, std::span<const std::size_t> videos,
                                         std::size_t count, std::uint64_t seed);

// Deals each class's videos out over the folds.
std::vector<std::vector<std::size_t>> stratified_folds(const Dataset& dataset,
                                                       std::span<const std::size_t> videos, std::size_t folds,
                                                       std::uint64_t seed);

}  // namespace reelmark
