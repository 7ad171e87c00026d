#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::report {

// What a classifier made of one video. Its classes are indices into Predictions::classes.
struct Verdict {
  struct Guess {
    std::size_t label = 0;
    double probability = 0;
  };

  std::string id;
  std::size_t label = 0;
  std::size_t predicted = 0;
  std::size_t place = 0;   // The true class's rank, from 0.
  std::vector<Guess> top;  // Empty in the outcomes of earlier releases.

  bool is_right() const { return place == 0; }
  double confidence() const { return top.empty() ? 0 : top[0].probability; }
};

// Outcomes of the kind `videos`.
struct Predictions {
  // Throws InputError if their lists do not fit together.
  explicit Predictions(const Json& outcomes);

  // A line for each video, with its id, its label, and its top classes and their scores.
  std::string csv() const;

  Names classes;
  std::vector<Verdict> videos;
};

}  // namespace reelmark::report
