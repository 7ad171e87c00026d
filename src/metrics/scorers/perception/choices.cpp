#include "metrics/scorers/means.hpp"
#include "metrics/scorers/perception/files.hpp"

namespace reelmark::metrics {
namespace {

struct Area {
  std::string name;
  Names tags;
};

// A question counts in every area that its tags reach, whatever its `area` says.
const std::vector<Area> areas = {
    {.name = "memory", .tags = {"change detection", "event recall", "sequencing", "visual discrimination"}},
    {.name = "abstraction",
     .tags = {"action counting", "event counting", "object counting", "feature matching", "pattern breaking",
              "pattern discovery"}},
    {.name = "physics",
     .tags = {"collision", "conservation", "containment", "material", "motion", "object attributes",
              "object permanence", "occlusion", "quantity", "solidity", "spatial relations", "stability"}},
    {.name = "semantics",
     .tags = {"action recognition", "adversarial action", "colour recognition", "distractor action",
              "distractor object", "general knowledge", "language", "object recognition", "part recognition",
              "place recognition", "state recognition", "task completion"}}};

int answer_in(const JsonView& entry, const ChoiceQuestion& question) {
  const JsonView id = entry.at("answer_id");
  if (id.number() < 0 || id.whole() >= std::ssize(question.options))
    id.reject(fmt::format("is {}; expected 0 to {}, as options count from 0", id.number(),
                          question.options.size() - 1));
  const std::string& option = question.options[id.whole()];
  if (const auto text = entry.find("answer"); text && text->text() != option)
    text->reject(fmt::format("is '{}', but option {} of question {} is '{}'", text->text(), id.whole(),
                             question.id, option));
  return id.whole();
}

Tally tally_choices(const PerceptionFiles& files, const std::vector<std::vector<std::optional<int>>>& answers,
                    bool per_video) {
  Names tags;
  for (const Area& area : areas) tags.insert(tags.end(), area.tags.begin(), area.tags.end());
  Means means(1);
  Breakdown by_area({}, names_of(areas));
  Breakdown by_reasoning({}, {"descriptive", "explanatory", "predictive", "counterfactual"});
  Breakdown by_tag({}, tags);
  Breakdown by_video;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const PerceptionVideo& video = files.video(index);
    for (std::size_t i = 0; i < video.questions.size(); ++i) {
      const ChoiceQuestion& question = video.questions[i];
      if (!question.answer || files.leaves_out(index, question.id)) continue;
      const Values right = {i < answers[index].size() && answers[index][i] == question.answer ? 1.0 : 0.0};
      means.add(index, right);
      by_video.add(video.id, right);
      by_reasoning.add(question.reasoning, right);
      for (const std::string& tag : question.tags) by_tag.add(tag, right);
      for (const Area& area : areas) {
        if (std::ranges::find_first_of(question.tags, area.tags) != question.tags.end())
          by_area.add(area.name, right);
      }
    }
  }
  Tally tally{
      .measure = std::move(means),
      .breakdowns = {{"area", by_area.rows()}, {"reasoning", by_reasoning.rows()}, {"tag", by_tag.rows()}}};
  if (per_video) tally.breakdowns["video"] = by_video.rows();
  return tally;
}

bool has_answer(const ChoiceQuestion& question) { return question.answer.has_value(); }

ScorerInputs load_choices(const ScoreRequest& request, Notes& notes) {
  const auto annotated = [](const auto& video) { return std::ranges::any_of(video.questions, has_answer); };
  PerceptionFiles files(request, {.key = "mc_question", .annotated = annotated});
  const VideoIndex& video_index = files.video_index();
  std::vector<std::vector<std::optional<int>>> answers(video_index.size());
  Occurrences omitted;
  files.read_predictions([&](std::size_t index, const JsonView& list) {
    const PerceptionVideo& video = files.video(index);
    for (const std::optional<JsonView>& entry : entries_for(video.questions, list, "question")) {
      const ChoiceQuestion& question = video.questions[answers[index].size()];
      answers[index].push_back(entry ? std::optional(answer_in(*entry, question)) : std::nullopt);
      if (!entry && question.answer && !files.leaves_out(index, question.id))
        omitted.add("id {} of {}.mc_question", question.id, video.id);
    }
  });
  std::ptrdiff_t questions = 0;
  for (std::size_t index = 0; index < video_index.size(); ++index)
    questions += std::ranges::count_if(files.video(index).questions, [&](const ChoiceQuestion& question) {
      return has_answer(question) && !files.leaves_out(index, question.id);
    });
  notes.counts["questions"] = questions;
  const char* outcome = "a missing answer counts as wrong; the official evaluator refuses such a file";
  video_index.count_omitted(notes, outcome);
  notes.count("omitted_questions", omitted, "question", "without an answer", outcome);
  return inputs_without_defects(video_index.ids(), tally_choices(files, answers, request.per_video));
}

}  // namespace

Scorer choice_scorer() {
  return {.name = "mc-question", .metrics = {"accuracy"}, .joins_truth = true, .read = load_choices};
}

}  // namespace reelmark::metrics
