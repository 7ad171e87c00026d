#pragma once

#include "tasks/classification/classification.hpp"

namespace reelmark::tasks {

// An evaluation's `folds`. Every labelled video is then scored once, by what was learned from the other
// folds.
class CrossValidation {
 public:
  explicit CrossValidation(const Options& options);

  bool is_on() const { return folds_ > 0; }
  // Throws InputError if the dataset has too few recordings.
  VideoLists open(const Dataset& dataset) const;

  // Learns from `train`, and gives a prediction for each of `test`.
  using Classify = std::function<std::vector<Prediction>(const Videos& train, const Videos& test)>;
  Scores score(const Graph& graph, const Classify& classify) const;

 private:
  Options options_;
  std::size_t folds_;
  std::uint64_t seed_;
};

}  // namespace reelmark::tasks
