#include "tasks/perception/choice_task.hpp"

namespace reelmark::tasks {

namespace {

bool has_mc_question_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.questions,
                             [](const ChoiceQuestion& question) { return question.answer.has_value(); });
}

std::unique_ptr<Task> make_answerer(const Options& options) {
  const std::string answerer = options.choice("answerer", "frequency", {"frequency", "model"},
                                              "`frequency` picks the option that was most often right in "
                                              "training, and `model` asks each served model.");
  // The model's keys include the baseline's.
  return (answerer == "model" || options.is_describing() ? model_answerer : frequency_answerer)(options);
}

}  // namespace

ChoiceTask::ChoiceTask(const Options& options)
    : PerceptionBenchmark({.scorer = "mc-question",
                           .metric = "accuracy",
                           .items = "multiple-choice questions",
                           .asks = [](const PerceptionVideo& video) { return !video.questions.empty(); },
                           .has_answers = has_mc_question_answers},
                          options) {}

void ChoiceTask::require_cut_frames(const Videos& shown) const {
  for (const std::size_t video : shown) {
    const Split split = truth().videos[video].split;
    if (!annotations().lack_cut_frames.contains(split)) continue;
    options_.table().reject(fmt::format(
        "the split '{}' has no cut frames, so some of its videos would show their answers; put "
        "cut_frame_mapping_{}.json among the annotations, or set the dataset's cut_frames to it, or to false "
        "if no video is to be cut",
        name_of(split), split == Split::train ? "train" : "valid"));
  }
}

Scores ChoiceTask::write_choices(const Graph& graph, const Cluster& cluster, const Choose& choose,
                                 const std::set<std::string>& unasked) const {
  const auto write = [&](std::ostream& file, std::size_t video) {
    Json answers = Json::array();
    for (const ChoiceQuestion& question : truth().videos[video].questions) {
      if (const std::optional<std::size_t> option = choose(truth().videos[video], question))
        answers.push_back(
            {{"id", question.id}, {"answer_id", *option}, {"answer", question.options[*option]}});
    }
    file << to_text(Json{{"mc_question", answers}});
  };
  return write_and_score(graph, cluster, write, unasked);
}

TaskKind mc_question_task() {
  return {.name = "mc_question",
          .summary = "Answers the multiple-choice questions, and reports the accuracy.",
          .make = make_answerer,
          .formats = {"perception_test"}};
}

}  // namespace reelmark::tasks
