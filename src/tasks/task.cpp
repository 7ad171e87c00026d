#include "tasks/common.hpp"

namespace reelmark::tasks {
namespace {

std::vector<TaskKind>& registered_tasks() {
  static std::vector<TaskKind> kinds = {linear_task(),
                                        attentive_task(),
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

}  // namespace

const std::vector<TaskKind>& task_kinds() { return registered_tasks(); }

void register_task(TaskKind kind) {
  if (std::ranges::count(task_kinds(), kind.name, &TaskKind::name) > 0)
    fail("there is already a task '{}'", kind.name);
  registered_tasks().push_back(std::move(kind));
}

Json count_videos(const Graph& graph) {
  const VideoLists& listed = graph.listed();
  const std::size_t scored = graph.test_videos().size();
  Json counts = {{"listed", listed.test.size()}, {"failed", listed.test.size() - scored}, {"scored", scored}};
  if (listed.train.empty()) return counts;
  const std::size_t train = graph.train_videos().size();
  const std::size_t val = graph.val_videos().size();
  counts.update({{"train", train},
                 {"val", val},
                 {"train_failed", listed.train.size() + listed.val.size() - train - val}});
  return counts;
}

Videos joined(std::initializer_list<Videos> parts) {
  Videos all;
  for (const Videos& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Names ids_of(const Dataset& dataset, std::span<const std::size_t> videos) {
  Names ids;
  for (const std::size_t video : videos) ids.push_back(dataset.videos[video].id);
  return ids;
}

std::vector<int> labels_of(const Dataset& dataset, std::span<const std::size_t> videos) {
  std::vector<int> labels;
  for (const std::size_t video : videos) labels.push_back(dataset.videos[video].label);
  return labels;
}

std::vector<Videos> by_class(const Dataset& dataset, std::span<const std::size_t> videos) {
  std::vector<Videos> classes(dataset.classes.size());
  for (const std::size_t video : videos) classes[dataset.videos[video].label].push_back(video);
  return classes;
}

std::string lack_of_videos(const Dataset& dataset, std::string_view split) {
  const std::string list = dataset.source.string();
  if (dataset.multi_label)
    return list + " gives a video several labels, which only finetune and augmented_linear can learn";
  if (dataset.labelled(std::nullopt).empty()) return list + " gives no video a label";
  return fmt::format("{} has no labelled video whose split is '{}'", list, split);
}

void require_train_and_test(const Graph& graph) {
  if (graph.train_videos().empty() || graph.test_videos().empty())
    fail("too few videos are left to train and test on");
}

}  // namespace reelmark::tasks
