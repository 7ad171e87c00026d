#include "answerer.hpp"
#include "entrant.hpp"

namespace reelmark {
namespace {

bool has_answers(const PerceptionVideo& video) {
  return std::ranges::any_of(video.questions,
                             [](const ChoiceQuestion& question) { return question.answer.has_value(); });
}

class ChoiceQuestions final : public PerceptionEntrant {
 public:
  ChoiceQuestions(const Setting& settings, std::uint64_t seed)
      : PerceptionEntrant({.scorer = "mc-question",
                           .metric = "accuracy",
                           .items = "multiple-choice questions",
                           .asks = [](const PerceptionVideo& video) { return !video.questions.empty(); },
                           .has_answers = has_answers},
                          settings),
        kind_(settings.choice_or("answerer", "frequency", {"frequency"})),
        answerer_(frequency_answerer(settings, seed)) {}

  void open(const Dataset& dataset) override {
    PerceptionEntrant::open(dataset);
    answerer_->open(truth(), listed());
  }

  Needs needs() const override { return answerer_->needs(); }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    if (!cluster.world.is_root()) return {};
    return hand_in(data, cluster, [&](std::ostream& file, std::size_t video) {
      Json answers = Json::array();
      for (const ChoiceQuestion& question : truth().videos[video].questions) {
        const std::size_t option = answerer_->answer(truth().videos[video], question);
        answers.push_back({{"id", question.id}, {"answer_id", option}, {"answer", question.options[option]}});
      }
      file << to_text(Json{{"mc_question", answers}});
    });
  }

 private:
  Json own_settings() const override {
    Json json = {{"answerer", kind_}};
    json.update(answerer_->settings());
    return json;
  }

  std::string kind_;
  std::unique_ptr<Answerer> answerer_;
};

}  // namespace

TaskKind mc_question_task() { return perception_kind<ChoiceQuestions>("mc_question", {"answerer", "shots"}); }

}  // namespace reelmark
