#pragma once

#include "tasks/common.hpp"

namespace reelmark::tasks {

// Exactly `count` of the videos, as evenly over the classes as their sizes allow, in list order.
// With the same seed, a larger subset contains every smaller one.
Videos balanced_subset(const Dataset& dataset, std::span<const std::size_t> videos, std::size_t count,
                       std::uint64_t seed);

// SEVERE's rule: NumPy's legacy generator shuffles each class, and the first ceil(count / classes) stay.
Videos severe_subset(const Dataset& dataset, std::span<const std::size_t> videos, std::size_t count,
                     std::uint32_t seed);

// The part of the training split that an evaluation's `train_samples` asks for.
class TrainingSubset {
 public:
  TrainingSubset(const Options& options, const std::string& default_rule);

  bool is_whole() const { return count_ == 0; }
  std::size_t count() const { return count_; }

  // Bad videos take part in the draw, so that they do not change which others are picked.
  Videos videos(const Dataset& dataset) const;

 private:
  Setting origin_;
  std::size_t count_ = 0;
  std::string rule_;
  std::uint64_t seed_;
};

// Deals each class's videos out over the folds.
std::vector<Videos> stratified_folds(const Dataset& dataset, std::span<const std::size_t> videos,
                                     std::size_t folds, std::uint64_t seed);

}  // namespace reelmark::tasks
