#pragma once

#include <ostream>

#include "metrics/scorers/scoring.hpp"
#include "tasks/common.hpp"

namespace reelmark::tasks {

// For tasks that write a benchmark's submission file, and score it as `reelmark score` would.
class Submission {
 public:
  // `scorer` is a task of `reelmark score`. Until the dataset is known, `alternative` may name a second one.
  Submission(std::string scorer, const Options& options, const std::string& alternative = "");

  // The split that is scored: by default the validation split, or the test split where there is none.
  Split split(const Dataset& dataset) const;
  // Those of that split which `wanted` accepts. Throws InputError if there is none, naming `what` they lack.
  Videos videos(const Dataset& dataset, std::string_view what,
                const std::function<bool(std::size_t)>& wanted) const;

  // Has `write` make the file, under OUT/submissions, and scores it. `request` names the truth. Without one,
  // as for a test split, the scores have no metrics.
  Scores write_and_score(const Graph& graph, const Cluster& cluster, ScoreRequest request,
                         std::string_view extension, const std::function<void(std::ostream&)>& write) const;

 private:
  Options options_;
  std::string scorer_;
  std::string split_;
  std::string evaluator_;
  Names corrections_;
};

// Puts what a scorer found into a row, and logs its warnings.
void adopt_scorecard(Scorecard card, const std::string& scorer, const Graph& graph, Scores& scores);

}  // namespace reelmark::tasks
