#pragma once

#include "metrics/paired.hpp"
#include "reelmark/core/matrix.hpp"
#include "report/results/stored_run.hpp"

namespace reelmark::report {

struct Paired {
  Difference difference;  // The new score minus the base's.
  std::size_t count = 0;
  std::string unit;  // "videos" or "episodes".
  Names notes;
};

// Two rows cannot be compared. The message says why.
class Unpaired : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Compares two stored rows with the same settings through their outcomes. Episodes must be identical. Videos
// count only if both rows scored them.
Paired pair_rows(const Row& base, const Row& newer, const std::string& metric);
Paired pair_episodes(const Json& base_outcomes, const Json& new_outcomes);
// Both outcomes must list the same videos in the same order.
Difference pair_videos(const Json& base_outcomes, const Json& new_outcomes, const std::string& metric);

// One video's score, from 0 to 1.
double video_score(const Json& outcomes, std::size_t video, const std::string& metric);

struct MultiLabel {
  Matrix scores;
  Matrix truth;
};

// The scores and labels of some videos, from outcomes of the kind multi_label.
MultiLabel multi_label_rows(const Json& outcomes, std::span<const std::size_t> videos);

}  // namespace reelmark::report
