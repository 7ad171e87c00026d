#pragma once

#include <deque>

#include "report/results/stored_run.hpp"

namespace reelmark {

// The rows of some runs, parted into those of the models as they now are, and the past.
//
// The present models are those in each folder's last results file. A glob's are the checkpoints that its
// newest run found, whether or not that run selected them. Each has the weights of its newest run.
class History {
 public:
  // `runs` must outlive it.
  explicit History(const std::vector<StoredRun>& runs);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  const std::vector<StoredRow>& present() const { return present_; }
  // The past comes first. Where a name has had other weights, as a last.pth does, their rows get their run's
  // name too.
  const std::vector<StoredRow>& all() const { return all_; }

 private:
  std::vector<StoredRow> present_;
  std::vector<StoredRow> all_;
  std::deque<Json> renamed_;
};

}  // namespace reelmark
