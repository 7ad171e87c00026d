#include "tasks/submission.hpp"
#include <spdlog/spdlog.h>
#include <fstream>
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"

namespace reelmark {

Submission::Submission(std::string scorer, const Setting& settings)
    : origin_(settings),
      scorer_(std::move(scorer)),
      split_(settings.choice_or("split", "auto", {"auto", "train", "val", "test"})),
      evaluator_(settings.choice_or("evaluator", evaluators_of(scorer_)[0], evaluators_of(scorer_))) {
  if (const Setting* list = settings.find("correct")) {
    for (const Setting& item : list->items()) corrections_.push_back(item.choice(corrections_of(scorer_)));
  }
}

Names Submission::keys_with(Names others) {
  others.insert(others.end(), {"split", "evaluator", "correct"});
  return others;
}

Json Submission::settings(Json others) const {
  others.update({{"split", split_}, {"evaluator", evaluator_}, {"correct", corrections_}});
  return others;
}

Split Submission::split(const Dataset& dataset) const {
  if (split_ != "auto") return *parse_split(split_);
  return std::ranges::count(dataset.videos, Split::val, &Video::split) > 0 ? Split::val : Split::test;
}

std::vector<std::size_t> Submission::videos(const Dataset& dataset, std::string_view what,
                                            const std::function<bool(std::size_t)>& wanted) const {
  const Split scored = split(dataset);
  std::vector<std::size_t> videos;
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) {
    if (dataset.videos[i].split == scored && wanted(i)) videos.push_back(i);
  }
  if (videos.empty())
    origin_.reject(
        fmt::format("{} has no {} in the split '{}'", dataset.source.string(), what, name_of(scored)));
  return videos;
}

Scores Submission::write_submission(const TaskData& data, const Cluster& cluster, const Json& task_settings,
                           ScoreRequest request, std::string_view extension,
                           const std::function<void(std::ostream&)>& write) const {
  const fs::path draft = data.out / "submissions" / fmt::format("{}.{}", data.name, unique_name());
  AtomicFile output(draft);
  std::ofstream stream(output.temporary());
  write(stream);
  stream.close();
  if (!stream) fail("{} could not be written", draft.string());
  // Named by its content, so that a cached row never finds another run's file under its name.
  const Digest digest = digest_of(MappedFile(output.temporary()).bytes()).then(to_text(task_settings));
  const std::string file = fmt::format("submissions/{}-{:.8}{}", data.name, digest.hex(), extension);
  output.commit();
  fs::rename(draft, data.out / file);

  Scores scores{.details = {{"submission_file", file}, {"scored_split", name_of(split(*data.dataset))}}};
  if (request.truth.empty()) return scores;
  request.task = scorer_;
  request.predictions = data.out / file;
  request.evaluator = evaluator_;
  request.corrections = corrections_;
  request.threads = cluster.placement.threads;
  for (std::size_t i = 0; i < data.dataset->videos.size(); ++i) {
    if (data.failed(i)) request.left_out.insert(data.dataset->videos[i].id);
  }
  adopt_scorecard(score(request), scorer_, data, scores);
  return scores;
}

void adopt_scorecard(Scorecard card, const std::string& scorer, const TaskData& data, Scores& scores) {
  for (const std::string& warning : card.warnings) warn_from_any_rank(data.name + ": " + warning);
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

}  // namespace reelmark
