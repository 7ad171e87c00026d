#pragma once

#include <span>

#include "reelmark/data/dataset.hpp"

// Folds for cross-validation that keep each recording's clips together.
namespace reelmark::data {

// The videos of each recording. Videos are of one recording if they share a group or a file, or if they have
// the same label and content. `contents` has a digest for each of `videos`, which may be zero, or is empty.
std::vector<std::vector<std::size_t>> recordings_of(const Dataset& dataset,
                                                    std::span<const std::size_t> videos,
                                                    std::span<const Digest> contents = {});

// For each class, how many of the recordings have it.
std::vector<std::size_t> recordings_by_class(const Dataset& dataset,
                                             std::span<const std::vector<std::size_t>> recordings);

// Deals out whole recordings, so that each class is spread over the folds as evenly as they allow. Each fold
// is sorted, and none is empty.
std::vector<std::vector<std::size_t>> deal_folds(const Dataset& dataset,
                                                 std::vector<std::vector<std::size_t>> recordings,
                                                 std::size_t folds, std::uint64_t seed);

}  // namespace reelmark::data
