#pragma once

#include "tasks/common.hpp"
#include "train/linear_heads.hpp"

// What the tasks that learn from a training split and name each test video's class have in common.
namespace reelmark::tasks {

// Rejects, at `origin`, a dataset that has no labelled video in its training or its test split.
void require_both_splits(const Setting& origin, const Dataset& dataset);
// Rejects training videos that cannot teach the test's classes, and warns of each class that they lack.
void require_trained_classes(const Setting& origin, const Dataset& dataset, const Videos& train);

// One prediction for each of `test`.
Scores classification_scores(const Dataset& dataset, const Videos& test,
                             const std::vector<Prediction>& predictions);

}  // namespace reelmark::tasks
