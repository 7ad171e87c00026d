#pragma once

#include "reelmark/core/error.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark::tasks {

TaskKind linear_task();
TaskKind attentive_task();
TaskKind classify_task();
TaskKind few_shot_task();
TaskKind finetune_task();
TaskKind augmented_linear_task();
TaskKind arrow_of_time_task();
TaskKind retrieval_task();
TaskKind knn_task();
TaskKind action_detection_task();
TaskKind repetition_count_task();
TaskKind action_localisation_task();
TaskKind sound_localisation_task();
TaskKind object_tracking_task();
TaskKind point_tracking_task();
TaskKind mc_question_task();
TaskKind grounded_question_task();
TaskKind benchcheck_task();
TaskKind hard_set_task();

Videos joined(std::initializer_list<Videos> parts);

Names ids_of(const Dataset& dataset, std::span<const std::size_t> videos);
std::vector<int> labels_of(const Dataset& dataset, std::span<const std::size_t> videos);
// The videos of each class, in the order given.
std::vector<Videos> by_class(const Dataset& dataset, std::span<const std::size_t> videos);

// Says why a dataset has no labelled video in a split.
std::string lack_of_videos(const Dataset& dataset, std::string_view split);

// Throws unless bad videos have left some to train on and some to test on.
void require_train_and_test(const Graph& graph);

}  // namespace reelmark::tasks
