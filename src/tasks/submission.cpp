#include "tasks/submission.hpp"
#include <spdlog/spdlog.h>
#include <fstream>
#include "core/files.hpp"
#include "core/log.hpp"

namespace reelmark::tasks {

Submission::Submission(std::string scorer, const Options& options, const std::string& alternative)
    : options_(options), scorer_(std::move(scorer)) {
  Names evaluators = evaluators_of(scorer_);
  Names corrections = corrections_of(scorer_);
  const auto add = [](Names& all, const Names& more) {
    std::ranges::copy_if(more, std::back_inserter(all),
                         [&](const std::string& name) { return std::ranges::count(all, name) == 0; });
  };
  if (!alternative.empty()) {
    add(evaluators, evaluators_of(alternative));
    add(corrections, corrections_of(alternative));
  }
  split_ = options.choice(
      "split", "auto", {"auto", "train", "val", "test"},
      "The split that is scored. `auto` takes the validation split, or the test split if there is none.");
  evaluator_ =
      options.choice("evaluator", evaluators[0], evaluators,
                     "Which published evaluator's arithmetic is followed. The default is the official one.");
  corrections_ = options.choices(
      "correct", corrections,
      "Defects of that evaluator to correct. The scores are then no longer the official ones.");
}

Split Submission::split(const Dataset& dataset) const {
  if (split_ != "auto") return *parse_split(split_);
  return std::ranges::count(dataset.videos, Split::val, &Video::split) > 0 ? Split::val : Split::test;
}

Videos Submission::videos(const Dataset& dataset, std::string_view what,
                          const std::function<bool(std::size_t)>& wanted) const {
  const Split scored = split(dataset);
  std::vector<std::size_t> videos;
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) {
    if (dataset.videos[i].split == scored && wanted(i)) videos.push_back(i);
  }
  if (videos.empty())
    options_.table().reject(
        fmt::format("{} has no {} in the split '{}'", dataset.source.string(), what, name_of(scored)));
  return videos;
}

Scores Submission::write_and_score(const Graph& graph, const Cluster& cluster, ScoreRequest request,
                                   std::string_view extension,
                                   const std::function<void(std::ostream&)>& write) const {
  const fs::path draft = graph.out() / "submissions" / fmt::format("{}.{}", graph.name(), unique_name());
  AtomicFile output(draft);
  std::ofstream stream(output.temporary());
  write(stream);
  stream.close();
  if (!stream) fail("{} could not be written", draft.string());
  // Named by its content, so that a cached row never finds another run's file under its name.
  const Digest digest = digest_of(MappedFile(output.temporary()).bytes()).then(to_text(options_.settings()));
  const std::string file = fmt::format("submissions/{}-{:.8}{}", graph.name(), digest.hex(), extension);
  output.commit();
  fs::rename(draft, graph.out() / file);

  Scores scores{.details = {{"submission_file", file}, {"scored_split", name_of(split(graph.dataset()))}}};
  if (request.truth.empty()) return scores;
  request.task = scorer_;
  request.predictions = graph.out() / file;
  request.evaluator = evaluator_;
  request.corrections = corrections_;
  request.threads = cluster.placement.threads;
  for (std::size_t i = 0; i < graph.dataset().videos.size(); ++i) {
    if (graph.has_failed(i)) request.left_out.insert(graph.dataset().videos[i].id);
  }
  adopt_scorecard(score(request), scorer_, graph, scores);
  return scores;
}

void adopt_scorecard(Scorecard card, const std::string& scorer, const Graph& graph, Scores& scores) {
  for (const std::string& warning : card.warnings) warn_from_any_rank(graph.name() + ": " + warning);
  if (std::isnan(card.metrics[0].value))
    fail<InputError>("{} is undefined on these videos", card.metrics[0].name);
  std::erase_if(card.metrics, [](const Metric& metric) { return std::isnan(metric.value); });
  scores.metrics = std::move(card.metrics);
  scores.outcomes = std::move(card.outcomes);
  scores.details.update({{"scorer",
                          {{"task", scorer},
                           {"evaluator", card.evaluator},
                           {"counts", card.counts},
                           {"warnings", card.warnings}}},
                         {"breakdowns", std::move(card.breakdowns)}});
}

}  // namespace reelmark::tasks
