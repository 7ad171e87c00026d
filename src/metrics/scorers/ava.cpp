#include "core/threads.hpp"
#include "metrics/scorers/keyframes.hpp"
#include "metrics/scorers/precision.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

constexpr std::size_t max_rows = 50;

// Keeps the best rows as the official evaluator does: a later row replaces the weakest only if its score is
// higher.
void keep_best(std::vector<BoxPrediction>& predictions) {
  const auto stronger = [](const BoxPrediction& one, const BoxPrediction& other) {
    return std::pair(one.score, one.label) > std::pair(other.score, other.label);
  };
  const auto kept = std::span(predictions).first(max_rows);
  std::ranges::make_heap(kept, stronger);
  for (const BoxPrediction& late : std::span(predictions).subspan(max_rows)) {
    if (late.score <= kept.front().score) continue;
    std::ranges::pop_heap(kept, stronger);
    kept.back() = late;
    std::ranges::push_heap(kept, stronger);
  }
  predictions.resize(max_rows);
}

// Whether a weaker prediction comes before a stronger one for the same true box, and so would be matched
// first.
bool order_matters(const ScoredKeyframe& frame) {
  std::vector<std::optional<double>> first_scores(frame.truth.size());
  for (const BoxPrediction& prediction : frame.predictions) {
    if (prediction.target < 0) continue;
    std::optional<double>& first = first_scores[prediction.target];
    if (first && *first < prediction.score) return true;
    if (!first) first = prediction.score;
  }
  return false;
}

void match_keyframe(const ScoredKeyframe& frame, bool slowfast, Defects& defects,
                    std::vector<RankedClass>& classes) {
  for (const LabelledBox& box : frame.truth) classes[box.label].truth.push_back(frame.video);
  std::vector<BoxPrediction> predictions = frame.predictions;
  if (!slowfast && predictions.size() > max_rows && !defects.corrected("row_cap")) keep_best(predictions);
  if (!slowfast || (order_matters(frame) && defects.corrected("file_order")))
    std::ranges::stable_sort(predictions, std::greater{}, &BoxPrediction::score);
  std::vector<bool> taken(frame.truth.size());
  for (const auto& [score, label, target] : predictions) {
    if (target == BoxPrediction::empty_box) continue;
    const bool hit = target != BoxPrediction::no_target && !taken[target];
    if (hit) taken[target] = true;
    classes[label].predictions.push_back(
        {.score = score, .video = static_cast<std::uint32_t>(frame.video), .hits = hit ? 1U : 0U});
  }
}

Tally tally_ava(const Keyframes& keyframes, bool slowfast, std::size_t threads, Defects& defects) {
  std::vector<RankedClass> classes(keyframes.classes.size());
  for (const ScoredKeyframe& frame : keyframes.frames) match_keyframe(frame, slowfast, defects, classes);
  parallel_for(classes.size(), threads, [&](std::size_t label) {
    classes[label].predictions.shrink_to_fit();
    rank_later_first(classes[label].predictions);
  });
  const std::vector<int> once = unit_weights(keyframes.videos.size());
  Json by_class = Json::array();
  for (std::size_t label = 0; label < classes.size(); ++label) {
    const auto& [id, name] = keyframes.classes[label];
    by_class.push_back(breakdown_row(name, {}, interpolated_precisions(classes[label], 1, once)));
    by_class.back().update({{"count", classes[label].truth.size()}, {"id", id}});
  }
  Tally tally = interpolated_tally(std::move(classes), 1, keyframes.videos.size());
  tally.breakdowns["class"] = std::move(by_class);
  return tally;
}

ScorerInputs load_ava(const ScoreRequest& request, Notes& notes) {
  if (request.label_map.empty())
    fail<InputError>(
        "ava needs --label-map: the published figures are over the 60 classes of "
        "ava_action_list_v2.2_for_activitynet_2019.pbtxt, and `--label-map all` scores every class of the "
        "truth");
  Keyframes keyframes = read_keyframes(request, notes);
  ScorerInputs inputs{.videos = keyframes.videos};
  inputs.tally =
      std::bind_front(tally_ava, std::move(keyframes), request.evaluator == "slowfast", request.threads);
  return inputs;
}

}  // namespace

Scorer ava_scorer() {
  return {.name = "ava",
          .metrics = {"map"},
          .evaluators = {"official", "slowfast", "activitynet_2019"},
          .defects = {{.name = "row_cap",
                       .effect = "keeps only a keyframe's 50 best rows, over all boxes and classes"},
                      {.name = "file_order",
                       .effect = "matches a keyframe's boxes in the file's order, not by score"}},
          .options = {"label-map", "exclude"},
          .has_splits = false,
          .joins_truth = true,
          .read = load_ava};
}

}  // namespace reelmark::metrics
