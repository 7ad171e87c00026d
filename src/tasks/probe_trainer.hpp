#pragma once

#include <unordered_map>

#include "reelmark/tasks/task.hpp"
#include "reelmark/training/linear_heads.hpp"

namespace reelmark {

using Videos = std::vector<std::size_t>;

// Fits heads on parts of one dataset. Each rank reads its share of the features once, for all the fits.
// Everything here is collective.
class ProbeTrainer {
 public:
  // A schedule with no epochs leaves them to schedule_for().
  ProbeTrainer(const TaskData& data, const Videos& videos, Schedule schedule, Cluster cluster);

  Schedule schedule_for(std::size_t videos) const;

  // The head with the most validation hits; then the best places for the true class; then the first.
  // Without `val`, folds of `train` are held out.
  HeadSettings search(const HeadGrid& grid, const Videos& train, const Videos& val) const;

  // One verdict for each of `test`, on the root.
  std::vector<Verdict> judge(const HeadSettings& head, const Videos& train, const Videos& test) const;

 private:
  Examples share_of(const Videos& videos) const;
  std::vector<std::vector<Verdict>> fit(const HeadGrid& grid, const Videos& train,
                                        const Examples& held_out) const;

  const Dataset* dataset_;
  Schedule schedule_;
  Cluster cluster_;
  std::unique_ptr<TensorSum> sum_;
  std::unordered_map<std::size_t, std::size_t> rows_;
  std::shared_ptr<const Matrix> features_;
  std::size_t width_ = 0;
};

}  // namespace reelmark
