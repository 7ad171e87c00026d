#pragma once

#include "data/shapes.hpp"
#include "metrics/scorers/video_index.hpp"

// AVA's files, read for scoring.
namespace reelmark::metrics {

struct LabelledBox {
  Box box;
  int label = 0;  // An index into Keyframes::classes.
  double person = 0;
};

// A predicted box after matching. The coordinates are not kept, since a file has millions.
struct BoxPrediction {
  static constexpr int no_target = -1;
  static constexpr int empty_box = -2;

  double score = 0;
  int label = 0;
  int target = no_target;  // The true box of its class that it overlaps most, if that is by half or more.
};

struct ScoredKeyframe {
  std::size_t video = 0;  // VideoIndex::size() for an unknown video.
  std::vector<LabelledBox> truth;
  std::vector<BoxPrediction> predictions;  // In the file's order.
};

struct Keyframes {
  Names videos;
  std::vector<std::pair<int, std::string>> classes;  // Ids and names.
  std::vector<ScoredKeyframe> frames;                // In the order of their first predictions.
};

// Throws InputError.
Keyframes read_keyframes(const ScoreRequest& request, Notes& notes);

}  // namespace reelmark::metrics
