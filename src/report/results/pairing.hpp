#pragma once

#include "metrics/paired.hpp"
#include "report/results/stored_run.hpp"
#include "core/matrix.hpp"
#include "core/text.hpp"

namespace reelmark {

struct Paired {
  Difference difference;  // The second's less the first's.
  std::size_t count = 0;
  std::string unit;
  Names notes;
};

// Two rows cannot be set against each other. The message is the cause.
class Unpaired : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// From the outcomes of two rows with the same settings. Episodes must be the same; of videos, those that
// both have scored count.
Paired pair_rows(const StoredRow& base, const StoredRow& fresh, const std::string& metric);
Paired pair_episodes(const Json& base_outcomes, const Json& fresh_outcomes);
// Of outcomes on the same videos.
Difference pair_videos(const Json& base_outcomes, const Json& fresh_outcomes, const std::string& metric);

// From 0 to 1.
double video_score(const Json& outcomes, std::size_t video, const std::string& metric);

struct MultiLabel {
  Matrix scores;
  Matrix truth;
};

// Some videos of outcomes of that kind.
MultiLabel multi_label_rows(const Json& outcomes, std::span<const std::size_t> videos);

}  // namespace reelmark
