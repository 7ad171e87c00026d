#pragma once

#include <span>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"

// Choosing among a grid's probes. Each video has a matrix of probabilities, [probes, classes], and a label.
namespace reelmark::tasks {

// The probe with the most hits. Ties go to the lower cross-entropy, and then to the first.
std::size_t best_probe(std::span<const Matrix> probabilities, std::span<const int> labels);

// For each video, the best probe on the videos of the other folds, so that no label helps to score itself.
// The videos of one group, such as the clips of a recording, share a fold.
std::vector<std::size_t> best_probes_on_other_folds(std::span<const Matrix> probabilities,
                                                    std::span<const int> labels, std::span<const int> groups);

}  // namespace reelmark::tasks
