#pragma once

#include "tasks/perception/perception_task.hpp"

namespace reelmark::tasks {

// One value of the key `answerer`.
class ChoiceTask : public PerceptionBenchmark {
 protected:
  // The place of the option that is picked, if any is.
  using Choose = std::function<std::optional<std::size_t>(const PerceptionVideo&, const ChoiceQuestion&)>;

  explicit ChoiceTask(const Options& options);

  // For videos that a model is to see. The end of some gives the answer away.
  void require_cut_frames(const Videos& shown) const;

  Scores write_choices(const Graph& graph, const Cluster& cluster, const Choose& choose,
                       const std::set<std::string>& unasked = {}) const;
};

// The two answerers give the key `shots` different meanings and defaults.
inline OptionInfo shots_option() {
  return {.key = "shots",
          .help =
              "For `frequency`, how many training answers to the same question are counted. For `model`, how "
              "many worked examples come before each question, at most 32.",
          .values = "A whole number from 0, or `all` for `frequency`",
          .fallback_text = "`all`, or 0 for `model`",
          .range = Range{0, 32}};
}

std::unique_ptr<Task> frequency_answerer(const Options& options);
std::unique_ptr<Task> model_answerer(const Options& options);

}  // namespace reelmark::tasks
