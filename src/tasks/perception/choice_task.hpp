#pragma once

#include "tasks/perception/perception_task.hpp"

namespace reelmark {

// One value of the key `answerer`.
class ChoiceTask : public PerceptionBenchmark {
 protected:
  // The place of the option that is picked, if any is.
  using Choose = std::function<std::optional<std::size_t>(const PerceptionVideo&, const ChoiceQuestion&)>;

  explicit ChoiceTask(const Setting& settings);

  // For videos that a model is to see. The end of some gives the answer away.
  void require_cut_frames(const Setting& evaluation, const std::vector<std::size_t>& shown) const;

  Scores write_choices(const TaskData& data, const Cluster& cluster, const Choose& choose,
                         const std::set<std::string>& unasked = {}) const;
};

std::unique_ptr<Task> frequency_answerer(const Setting& settings, std::uint64_t seed);
std::unique_ptr<Task> model_answerer(const Setting& settings, std::uint64_t seed);

}  // namespace reelmark
