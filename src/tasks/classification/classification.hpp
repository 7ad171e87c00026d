#pragma once

#include "core/indices.hpp"
#include "tasks/common.hpp"
#include "train/linear_heads.hpp"

// What the tasks that learn from a training split and name each test video's class have in common.
namespace reelmark::tasks {

// Rejects, at `origin`, a dataset that has no labelled video in its training or its test split.
void require_both_splits(const Setting& origin, const Dataset& dataset);
// Rejects a training set with one class or none of the test classes, and warns if it lacks some of them.
void require_trained_classes(const Setting& origin, const Dataset& dataset, const Videos& train);

// `predictions` has one entry for each video of `test`.
Scores classification_scores(const Dataset& dataset, const Videos& test,
                             const std::vector<Prediction>& predictions);

}  // namespace reelmark::tasks
