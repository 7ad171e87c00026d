#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::tasks {

// Exactly `count` of the videos, as evenly over the classes as their sizes allow, in list order.
// A larger count with the same seed holds the smaller.
std::vector<std::size_t> balanced_subset(const Dataset& dataset, std::span<const std::size_t> videos,
                                         std::size_t count, std::uint64_t seed);

// SEVERE's rule: the first count / classes, rounded up, of each class as NumPy's legacy generator shuffles
// it.
std::vector<std::size_t> severe_subset(const Dataset& dataset, std::span<const std::size_t> videos,
                                       std::size_t count, std::uint32_t seed);

// The part of the training split that an evaluation's `train_samples` asks for.
class TrainingSubset {
 public:
  TrainingSubset(const Options& options, const std::string& default_rule);

  bool is_whole() const { return count_ == 0; }
  std::size_t count() const { return count_; }

  // Drawn from the list, so that a bad video does not change which others are picked.
  std::vector<std::size_t> videos(const Dataset& dataset) const;

 private:
  Setting origin_;
  std::size_t count_ = 0;
  std::string rule_;
  std::uint64_t seed_;
};

// Deals each class's videos out over the folds.
std::vector<std::vector<std::size_t>> stratified_folds(const Dataset& dataset,
                                                       std::span<const std::size_t> videos, std::size_t folds,
                                                       std::uint64_t seed);

}  // namespace reelmark::tasks
