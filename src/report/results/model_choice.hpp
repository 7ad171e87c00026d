#pragma once

#include <boost/core/noncopyable.hpp>
#include <deque>

#include "report/results/gate.hpp"

namespace reelmark::report {

// Separates the rows of the current models from those of earlier runs.
//
// The current models are those in each folder's last results file. For a glob they are the checkpoints that
// its newest run matched, whether or not that run selected them. A current model has the weights of its
// newest run.
class History : private boost::noncopyable {
 public:
  // `runs` must outlive the history.
  explicit History(const std::vector<StoredRun>& runs);

  const RowRefs& current() const { return current_; }
  // Earlier rows come first. If a name such as last.pth once had other weights, the rows of those weights
  // have their run's label added to the model's name.
  const RowRefs& all() const { return all_; }

 private:
  RowRefs current_;
  RowRefs all_;
  std::deque<Row> renamed_;
};

// The models to compare. Where a side has several, each row is compared with the best of them.
struct Match {
  Names base;
  Names newer;
  Names fallbacks;  // Oldest first. Where the base lacks a row, the last of these models that has it is used.
};

// Resolves the gate's model names and keywords. Each glob has its own latest model. Throws InputError.
std::vector<Match> choose_models(const RowRefs& base, const RowRefs& newer, const Gate& gate, bool same_runs);

}  // namespace reelmark::report
