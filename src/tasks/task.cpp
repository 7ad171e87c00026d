#include "tasks/task.hpp"

#include <fmt/format.h>
#include "engine/ask/request.hpp"
#include "tasks/stages.hpp"

namespace reelmark {

std::vector<Request> Task::requests(const TaskData& /*data*/) const { return {}; }

const std::vector<TaskKind>& task_kinds() {
  static const std::vector<TaskKind> kinds = {linear_task(),
                                              classify_task(),
                                              few_shot_task(),
                                              finetune_task(),
                                              augmented_linear_task(),
                                              arrow_of_time_task(),
                                              retrieval_task(),
                                              knn_task(),
                                              action_detection_task(),
                                              repetition_count_task(),
                                              action_localisation_task(),
                                              sound_localisation_task(),
                                              object_tracking_task(),
                                              point_tracking_task(),
                                              mc_question_task(),
                                              grounded_question_task(),
                                              benchcheck_task(),
                                              hard_set_task()};
  return kinds;
}

std::vector<TaskStage> Task::stages(const TaskData& /*data*/, const Cluster& /*cluster*/) const { return {}; }

Json count_videos(const TaskData& data, const std::vector<std::size_t>& listed) {
  const std::size_t scored = data.without_failed(listed).size();
  return {{"listed", listed.size()}, {"failed", listed.size() - scored}, {"scored", scored}};
}

std::vector<std::vector<std::size_t>> by_class(const Dataset& dataset, std::span<const std::size_t> videos) {
  std::vector<std::vector<std::size_t>> classes(dataset.classes.size());
  for (const std::size_t video : videos) classes[dataset.videos[video].label].push_back(video);
  return classes;
}

std::string lack_of_videos(const Dataset& dataset, std::string_view split) {
  if (dataset.multi_label) {
    return fmt::format("{} gives a video several labels, which only finetune and augmented_linear can learn",
                       dataset.source.string());
  }
  if (dataset.labelled(std::nullopt).empty())
    return fmt::format("{} gives no video a label", dataset.source.string());
  return fmt::format("{} has no labelled video whose split is '{}'", dataset.source.string(), split);
}

}  // namespace reelmark
