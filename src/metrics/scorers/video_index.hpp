#pragma once

#include "metrics/scorers/scorer.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::metrics {

// The videos that are scored, numbered in the order of their ids, and which of them have predictions.
class VideoIndex {
 public:
  // Drops the request's `left_out`. If no video remains, throws an InputError that says that `what` is
  // missing.
  VideoIndex(Names ids, const ScoreRequest& request, std::string_view what);

  const Names& ids() const { return ids_; }
  std::size_t size() const { return ids_.size(); }
  std::optional<std::size_t> find(std::string_view id) const;

  void mark_predicted(std::size_t video) { covered_[video] = has_predictions_ = true; }
  // A video without ground truth needs no predictions, so it does not count as omitted.
  void allow_omission(std::size_t video) { covered_[video] = true; }
  bool is_covered(std::size_t video) const { return covered_[video]; }
  // Sets `listed`, `scored` and `omitted_videos`.
  void count_omitted(Notes& notes, std::string_view outcome) const;

 private:
  Names ids_;
  std::vector<bool> covered_;
  bool has_predictions_ = false;
};

// The request's split, by default val. Throws InputError if the ground truth has no `what` in it.
Split chosen_split(const ScoreRequest& request, const std::set<Split>& annotated, std::string_view what);

}  // namespace reelmark::metrics
