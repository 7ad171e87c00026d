#pragma once

#include <deque>

#include "report/results/stored_run.hpp"

namespace reelmark::report {

// Separates the rows of the current models from those of earlier runs.
//
// The current models are those in each folder's last results file. For a glob they are the checkpoints that
// its newest run matched, whether or not that run selected them. A current model has the weights of its
// newest run.
class History {
 public:
  // `runs` must outlive the history.
  explicit History(const std::vector<StoredRun>& runs);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  const RowRefs& current() const { return current_; }
  // Earlier rows come first. If a name such as last.pth once had other weights, the rows of those weights
  // have their run's label added to the model's name.
  const RowRefs& all() const { return all_; }

 private:
  RowRefs current_;
  RowRefs all_;
  std::deque<Row> renamed_;
};

}  // namespace reelmark::report
