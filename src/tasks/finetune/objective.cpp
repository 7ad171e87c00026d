#include "tasks/finetune/objective.hpp"

#include "metrics/ranking.hpp"

namespace reelmark::tasks {

Names Objective::classes() const {
  return of_direction_ ? Names{"forwards", "backwards"} : dataset_->classes;
}

void Objective::mark(std::size_t video, Segment span, bool backwards, std::span<float> target) const {
  if (!multi_label()) {
    target[of_direction_ ? static_cast<int>(backwards) : dataset_->videos[video].label] = 1;
    return;
  }
  for (const Action& action : dataset_->videos[video].actions) {
    if (action.when.start <= span.end && span.start < action.when.end) target[action.label] = 1;
  }
}

at::Tensor Objective::combine(const at::Tensor& logits) const {
  return multi_label() ? logits.sigmoid().amax(0) : logits.softmax(1).mean(0);
}

Scores Objective::score(const Videos& videos, const Matrix& scores) const {
  if (of_direction_) return score_direction(videos, scores);
  if (multi_label()) return score_actions(videos, scores);
  std::vector<Prediction> predictions;
  for (std::size_t i = 0; i < videos.size(); ++i)
    predictions.push_back(predict(scores.row(i), dataset_->videos[videos[i]].label));
  return classification_scores(*dataset_, videos, predictions);
}

Scores Objective::score_actions(const Videos& videos, const Matrix& scores) const {
  Matrix truth(scores.rows, scores.columns);
  Json outcomes = {
      {"kind", "multi_label"}, {"classes", dataset_->classes}, {"ids", ids_of(*dataset_, videos)}};
  std::map<int, double> shares;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    Json& labels = outcomes["labels"].emplace_back(Json::array());
    for (const Action& action : dataset_->videos[videos[i]].actions) {
      if (std::exchange(truth.row(i)[action.label], 1) > 0) continue;
      labels.push_back(action.label);
      shares[action.label] += 1 / static_cast<double>(videos.size());
    }
    outcomes["scores"].push_back(std::vector(scores.row(i).begin(), scores.row(i).end()));
  }
  double chance = 0;
  for (const auto& [label, share] : shares) chance += share / static_cast<double>(shares.size());
  return {.metrics = {multi_label_map(scores, truth)}, .outcomes = outcomes, .details = {{"chance", chance}}};
}

// A video's two directions are not independent, so the interval is that of a mean over videos.
Scores Objective::score_direction(const Videos& videos, const Matrix& scores) const {
  std::vector<double> shares;
  Json outcomes = {{"kind", "directions"}, {"ids", ids_of(*dataset_, videos)}};
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const bool forwards = place_of(scores.row(2 * i), 0) == 0;
    const bool backwards = place_of(scores.row(2 * i + 1), 1) == 0;
    outcomes["correct"].push_back(Json::array({forwards, backwards}));
    shares.push_back((forwards ? 0.5 : 0) + (backwards ? 0.5 : 0));
  }
  return {.metrics = {mean_metric("accuracy", shares)}, .outcomes = outcomes, .details = {{"chance", 0.5}}};
}

}  // namespace reelmark::tasks
