#include "core/random.hpp"
#include "tasks/perception/choice_task.hpp"

namespace reelmark::tasks {
namespace {

Json parse_shots(const Setting& shots) {
  if (shots.value == "all") return shots.value;
  if (!shots.value.is_number_integer() || shots.value < 0)
    shots.reject(
        fmt::format("expected a whole number from 0, or \"all\", and found {}", to_text(shots.to_json())));
  return shots.integer(0);
}

// Picks the option that was most often right for the same question in the training split.
class FrequencyAnswerer final : public ChoiceTask {
 public:
  explicit FrequencyAnswerer(const Options& options) : ChoiceTask(options) {
    if (const Json shots = options.custom(shots_option(), Json("all"), parse_shots); shots != "all")
      shots_ = shots.get<std::size_t>();
    seed_ = options.seed();
  }

  Needs needs() const override { return {.baseline = "frequency"}; }

  void plan(Graph& graph) override {
    if (shots_ == 0) return;
    const Videos& listed = graph.listed().test;
    if (truth().videos[listed[0]].split == Split::train)
      options_.table().reject(
          "the frequency baseline learns from the training split, so it cannot be scored on it");
    for (const PerceptionVideo& video : truth().videos) {
      for (const ChoiceQuestion& question : video.questions) {
        if (video.split == Split::train && question.answer)
          right_answers_[question.text].push_back(question.options[*question.answer]);
      }
    }
    if (right_answers_.empty())
      options_.table().reject(
          "the frequency baseline needs the training split's questions among the annotations, or shots = 0");
    // So that the order of the files changes no draw.
    for (auto& [question, answers] : right_answers_) std::ranges::sort(answers);
    for (const std::size_t video : listed) {
      for (const ChoiceQuestion& question : truth().videos[video].questions) {
        if (!right_answers_.contains(question.text))
          options_.table().reject(fmt::format("question {} of {} is not in the training split: {}",
                                              question.id, truth().videos[video].id, to_text(question.text)));
      }
    }
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    return write_choices(graph, cluster, std::bind_front(&FrequencyAnswerer::answer, this));
  }

 private:
  std::size_t answer(const PerceptionVideo& video, const ChoiceQuestion& question) const {
    RandomStream random(seed_, "frequency " + video.id, question.id);
    std::vector<std::string_view> seen;
    if (shots_ != 0)
      seen.assign(right_answers_.at(question.text).begin(), right_answers_.at(question.text).end());
    if (shots_ && *shots_ < seen.size()) {
      random.shuffle(std::span(seen));
      seen.resize(*shots_);
    }
    std::vector<std::ptrdiff_t> votes;
    for (const std::string& option : question.options) votes.push_back(std::ranges::count(seen, option));
    std::vector<std::size_t> tied;
    for (std::size_t option = 0; option < votes.size(); ++option) {
      if (votes[option] == std::ranges::max(votes)) tied.push_back(option);
    }
    return tied[random.below(tied.size())];
  }

  std::optional<std::size_t> shots_;  // Empty for all.
  std::uint64_t seed_ = 0;
  std::unordered_map<std::string, Names> right_answers_;  // By the question's text.
};

}  // namespace

std::unique_ptr<Task> frequency_answerer(const Options& options) {
  return PerceptionBenchmark::make<FrequencyAnswerer>(options);
}

}  // namespace reelmark::tasks
