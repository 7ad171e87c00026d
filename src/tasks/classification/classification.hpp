#pragma once

#include "tasks/task.hpp"
#include "train/linear_heads.hpp"

// What the tasks that learn from a training split and name each test video's class have in common.
namespace reelmark {

using Videos = std::vector<std::size_t>;

// Rejects, at `origin`, a dataset that has no labelled video in its training or its test split.
void require_both_splits(const Setting& origin, const Dataset& dataset);
// Rejects training videos that cannot teach the test's classes, and warns of each class that they lack.
void require_trained_classes(const Setting& origin, const Dataset& dataset, const Videos& train);

Videos joined(std::initializer_list<Videos> parts);
Json split_counts(const TaskData& data, const Videos& train, const Videos& val, const Videos& test);

// One verdict for each of `test`.
Scores classification_scores(const Dataset& dataset, const Videos& test,
                             const std::vector<Prediction>& verdicts);

}  // namespace reelmark
