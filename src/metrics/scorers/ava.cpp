#include "metrics/scorers/keyframes.hpp"
#include "metrics/scorers/precision.hpp"
#include "core/error.hpp"
#include "core/threads.hpp"

namespace reelmark {
namespace {

constexpr std::size_t max_rows = 50;

// A late row displaces the weakest only with a higher score.
void keep_best(std::vector<BoxGuess>& guesses) {
  const auto stronger = [](const BoxGuess& one, const BoxGuess& other) {
    return std::pair(one.score, one.label) > std::pair(other.score, other.label);
  };
  const auto kept = std::span(guesses).first(max_rows);
  std::ranges::make_heap(kept, stronger);
  for (const BoxGuess& late : std::span(guesses).subspan(max_rows)) {
    if (late.score <= kept.front().score) continue;
    std::ranges::pop_heap(kept, stronger);
    kept.back() = late;
    std::ranges::push_heap(kept, stronger);
  }
  guesses.resize(max_rows);
}

// Whether a weaker guess comes before a stronger one of the same true box, and so takes it.
bool order_matters(const ScoredKeyframe& frame) {
  std::vector<std::optional<double>> first_scores(frame.truth.size());
  for (const BoxGuess& guess : frame.guesses) {
    if (guess.target < 0) continue;
    std::optional<double>& first = first_scores[guess.target];
    if (first && *first < guess.score) return true;
    if (!first) first = guess.score;
  }
  return false;
}

void match_keyframe(const ScoredKeyframe& frame, bool slowfast, Defects& defects,
                    std::vector<RankedClass>& classes) {
  for (const LabelledBox& box : frame.truth) classes[box.label].truth.push_back(frame.video);
  std::vector<BoxGuess> guesses = frame.guesses;
  if (!slowfast && guesses.size() > max_rows && !defects.corrected("row_cap")) keep_best(guesses);
  if (!slowfast || (order_matters(frame) && defects.corrected("file_order")))
    std::ranges::stable_sort(guesses, std::greater{}, &BoxGuess::score);
  std::vector<bool> taken(frame.truth.size());
  for (const auto& [score, label, target] : guesses) {
    if (target == BoxGuess::empty_box) continue;
    const bool hit = target != BoxGuess::no_target && !taken[target];
    if (hit) taken[target] = true;
    classes[label].guesses.push_back(
        {.score = score, .video = static_cast<std::uint32_t>(frame.video), .hits = hit ? 1U : 0U});
  }
}

Tally tally_ava(const Keyframes& keyframes, bool slowfast, std::size_t threads, Defects& defects) {
  std::vector<RankedClass> classes(keyframes.classes.size());
  for (const ScoredKeyframe& frame : keyframes.frames) match_keyframe(frame, slowfast, defects, classes);
  parallel_for(classes.size(), threads, [&](std::size_t label) {
    classes[label].guesses.shrink_to_fit();
    rank_later_first(classes[label].guesses);
  });
  const std::vector<int> once = single_copies(keyframes.videos.size());
  Json by_class = Json::array();
  for (std::size_t label = 0; label < classes.size(); ++label) {
    const auto& [id, name] = keyframes.classes[label];
    by_class.push_back(breakdown_row(name, {}, envelope_precisions(classes[label], 1, once)));
    by_class.back().update({{"count", classes[label].truth.size()}, {"id", id}});
  }
  Tally tally = envelope_tally(std::move(classes), 1, keyframes.videos.size());
  tally.breakdowns["class"] = std::move(by_class);
  return tally;
}

Reading load_ava(const ScoreRequest& request, Notes& notes) {
  if (request.label_map.empty()) {
    fail<InputError>(
        "ava needs --label-map: the published figures are over the 60 classes of "
        "ava_action_list_v2.2_for_activitynet_2019.pbtxt, and `--label-map all` scores every class of the "
        "truth");
  }
  Keyframes keyframes = read_keyframes(request, notes);
  Reading reading{.videos = keyframes.videos};
  reading.tally =
      std::bind_front(tally_ava, std::move(keyframes), request.evaluator == "slowfast", request.threads);
  return reading;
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

}  // namespace reelmark
