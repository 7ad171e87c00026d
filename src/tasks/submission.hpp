#pragma once

#include <ostream>
#include "metrics/scorers/scoring.hpp"
#include "tasks/task.hpp"

namespace reelmark {

// What the tasks share that write a benchmark's submission file, and score it as `score` would.
class Submission {
 public:
  // `scorer` is a task of `score`. Reads the keys below.
  Submission(std::string scorer, const Setting& settings);

  static Names keys_with(Names others);
  // Adds its own.
  Json settings(Json others) const;
  // The videos that are scored: by default the validation split, or the test split where there is none.
  Split split(const Dataset& dataset) const;
  // Those of that split which `wanted` accepts. Throws InputError if there is none, naming `what` they lack.
  std::vector<std::size_t> videos(const Dataset& dataset, std::string_view what,
                                  const std::function<bool(std::size_t)>& wanted) const;

  // On the root. Has `write` make the file, under OUT/submissions, and scores it. `request` names the truth.
  // Without one, as for a test split, the scores have no metrics.
  Scores write_submission(const TaskData& data, const Cluster& cluster, const Json& task_settings,
                 ScoreRequest request, std::string_view extension,
                 const std::function<void(std::ostream&)>& write) const;

 private:
  Setting origin_;
  std::string scorer_;
  std::string split_;
  std::string evaluator_;
  Names corrections_;
};

// Puts what a scorer found into a row, and logs its warnings.
void adopt_scorecard(Scorecard card, const std::string& scorer, const TaskData& data, Scores& scores);

}  // namespace reelmark
