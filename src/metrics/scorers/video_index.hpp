#pragma once

#include "metrics/scorers/notes.hpp"
#include "data/dataset.hpp"
#include "metrics/scorers/scoring.hpp"

namespace reelmark {

// The videos that are scored, numbered in the order of their ids, and which of them have predictions.
class VideoIndex {
 public:
  // Without the request's `left_out`. Throws InputError if none remains, saying that `what` is lacking.
  VideoIndex(Names ids, const ScoreRequest& request, std::string_view what);

  const Names& ids() const { return ids_; }
  std::size_t size() const { return ids_.size(); }
  std::optional<std::size_t> find(std::string_view id) const;

  void tick(std::size_t video) { ticked_[video] = has_predictions_ = true; }
  // For a video with nothing to find, which a file may well leave out.
  void excuse(std::size_t video) { ticked_[video] = true; }
  bool ticked(std::size_t video) const { return ticked_[video]; }
  // Sets `listed`, `scored` and `omitted_videos`.
  void count_omitted(Notes& notes, std::string_view outcome) const;

 private:
  Names ids_;
  std::vector<bool> ticked_;
  bool has_predictions_ = false;
};

// Throws InputError unless it is among those in which the truth has `what`.
Split chosen_split(const ScoreRequest& request, const std::set<Split>& annotated, std::string_view what);

}  // namespace reelmark
