#pragma once

#include <map>
#include "data/shapes.hpp"
#include "metrics/scorers/video_index.hpp"

// AVA's files, read for scoring.
namespace reelmark {

struct LabelledBox {
  Box box;
  int label = 0;  // A place among the classes.
  double person = 0;
};

// Its box is not kept, as there are millions.
struct BoxGuess {
  static constexpr int no_target = -1;
  static constexpr int empty_box = -2;

  double score = 0;
  int label = 0;
  int target = no_target;  // The true box of its class that it overlaps most, if that is by half or more.
};

struct ScoredKeyframe {
  std::size_t video = 0;  // The roster's size for a video outside it.
  std::vector<LabelledBox> truth;
  std::vector<BoxGuess> guesses;  // In the file's order.
};

struct Keyframes {
  Names videos;
  std::vector<std::pair<int, std::string>> classes;  // Ids and names.
  std::vector<ScoredKeyframe> frames;                // In the order of their first predictions.
};

// Throws InputError.
Keyframes read_keyframes(const ScoreRequest& request, Notes& notes);

}  // namespace reelmark
