#include <cmath>
#include "core/progress.hpp"
#include "core/threads.hpp"
#include "metrics/paired.hpp"
#include "metrics/ranking.hpp"
#include "metrics/scorers/scorer.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

const std::vector<Scorer>& scorers() {
  static const std::vector<Scorer> all = {
      classification_scorer(), charades_scorer(),   ava_scorer(),
      activitynet_scorer(),    repetition_scorer(), object_tracking_scorer(),
      point_tracking_scorer(), action_scorer(),     sound_scorer(),
      choice_scorer(),         grounded_scorer(),   tapvid_scorer(),
      benchcheck_scorer()};
  return all;
}

const Scorer& scorer_of(const std::string& task) {
  const auto found = std::ranges::find(scorers(), task, &Scorer::name);
  if (found == scorers().end())
    fail<InputError>("unknown task '{}'; {}", task, suggestion(task, scorer_names()));
  return *found;
}

void check(const Scorer& scorer, const ScoreRequest& request) {
  const auto require_among = [&](std::string_view kind, const std::string& name, const Names& known) {
    if (std::ranges::count(known, name) == 0)
      fail<InputError>("{} has no {} '{}'; {}", scorer.name, kind, name, suggestion(name, known));
  };
  require_among("evaluator", request.evaluator, scorer.evaluators);
  for (const std::string& name : request.corrections)
    require_among("correction", name, names_of(scorer.defects));
  for (const auto& [option, given] :
       {std::pair("label-map", !request.label_map.empty()), std::pair("exclude", !request.exclude.empty()),
        std::pair("mode", !request.mode.empty()), std::pair("blind", !request.blind.empty())}) {
    if (given && std::ranges::count(scorer.options, option) == 0)
      fail<InputError>("{} takes no --{}", scorer.name, option);
  }
  if (request.truth.empty() || request.predictions.empty())
    fail<InputError>("{} needs --truth and --predictions", scorer.name);
  if (request.truth.size() > 1 && !scorer.joins_truth)
    fail<InputError>("{} takes one --truth, but got {}", scorer.name, request.truth.size());
}

std::string shown(double value) { return std::isnan(value) ? "undefined" : fmt::format("{:.6f}", value); }

void warn_of_defects(const Scorer& scorer, const ScoreRequest& request, const ScorerInputs& inputs,
                     const Defects& defects, Scorecard& card) {
  for (const Defect& defect : scorer.defects) {
    if (!defects.met(defect.name) || request.corrects(defect.name)) continue;
    Names corrections = request.corrections;
    corrections.push_back(defect.name);
    Defects fewer(corrections);
    const std::vector<double> values = inputs.tally(fewer).measure(unit_weights(inputs.videos.size()));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Metric& metric = card.metrics[i];
      if (std::abs(values[i] - metric.value) < 1e-12 || (std::isnan(values[i]) && std::isnan(metric.value)))
        continue;
      card.warnings.push_back(
          fmt::format("the evaluator {}; the correction '{}' would make {} {} in place of {}", defect.effect,
                      defect.name, metric.name, shown(values[i]), shown(metric.value)));
      break;
    }
  }
}

bool is_partial(const Scorer& scorer, const ScoreRequest& request, const Defects& defects,
                const Json& counts) {
  const bool drops_omissions = defects.met("omissions") && !request.corrects("omissions");
  const auto has_any = [&](const std::string& key) { return counts.value(key, 0) > 0; };
  return drops_omissions || !has_any("scored") || std::ranges::any_of(scorer.dropped_counts, has_any);
}

// Bootstrap samples contain ties, which bias average precision upwards, so only their variance is used.
void add_intervals(const Scorer& scorer, const Tally& tally, const Names& videos, std::size_t threads,
                   Scorecard& card) {
  std::vector drawn(card.metrics.size(), std::vector<double>(bootstrap_samples));
  Progress progress("computing intervals", "samples", bootstrap_samples);
  parallel_for(bootstrap_samples, threads, [&](std::size_t round) {
    progress.advance();
    std::vector<int> weights = bootstrap_weights(videos.size(), round);
    weights.push_back(1);
    const std::vector<double> values = tally.measure(weights);
    // A bootstrap sample may have nothing to score.
    for (std::size_t i = 0; i < values.size(); ++i)
      drawn[i][round] = std::isnan(values[i]) ? card.metrics[i].value : values[i];
  });
  card.outcomes = {{"kind", "resampled"}, {"ids", videos}, {"values", Json::object()}};
  for (std::size_t i = 0; i < drawn.size(); ++i) {
    Metric& metric = card.metrics[i];
    if (std::isnan(metric.value)) continue;
    // One video gives no estimate of the variance.
    const double half = videos.size() > 1 ? 1.96 * std::sqrt(sample_variance(drawn[i])) : 1;
    metric.low = std::max(std::ranges::count(scorer.signed_metrics, metric.name) > 0 ? -1.0 : 0.0,
                          metric.value - half);
    metric.high =
        metric.higher_is_better ? std::clamp(1.0, metric.value, metric.value + half) : metric.value + half;
    card.outcomes["values"][metric.name] = drawn[i];
  }
}

}  // namespace

Names scorer_names() { return names_of(scorers()); }
Names evaluators_of(const std::string& task) { return scorer_of(task).evaluators; }
Names corrections_of(const std::string& task) { return names_of(scorer_of(task).defects); }

Scorecard score(const ScoreRequest& request) {
  const Progress progress("scoring the predictions");
  const Scorer& scorer = scorer_of(request.task);
  ScoreRequest filled = request;
  if (filled.evaluator.empty()) filled.evaluator = scorer.evaluators[0];
  check(scorer, filled);

  Notes notes{.counts = {{"listed", 0}, {"scored", 0}}, .has_splits = scorer.has_splits};
  const ScorerInputs inputs = scorer.read(filled, notes);
  if (!request.split.empty() && !notes.has_splits)
    notes.warnings.emplace_back("the truth has no splits, so --split is ignored");
  Defects defects(request.corrections);
  Tally tally = inputs.tally(defects);
  Scorecard card{.evaluator = filled.evaluator,
                 .counts = std::move(notes.counts),
                 .breakdowns = std::move(tally.breakdowns),
                 .warnings = std::move(notes.warnings)};
  card.warnings.insert(card.warnings.end(), tally.warnings.begin(), tally.warnings.end());
  for (const double value : tally.measure(unit_weights(inputs.videos.size()))) {
    const std::string& name = scorer.metrics.at(card.metrics.size());
    card.metrics.push_back({.name = name,
                            .value = value,
                            .low = value,
                            .high = value,
                            .higher_is_better = std::ranges::count(scorer.error_metrics, name) == 0});
  }
  card.is_partial = is_partial(scorer, request, defects, card.counts);
  warn_of_defects(scorer, request, inputs, defects, card);
  if (request.intervals) add_intervals(scorer, tally, inputs.videos, request.threads, card);
  return card;
}

}  // namespace reelmark::metrics
