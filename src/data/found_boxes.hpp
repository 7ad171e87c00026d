#pragma once

#include "data/perception_test.hpp"

namespace reelmark::data {

// What a detector offers as an answer to a grounded question, in one frame.
struct DetectedBox {
  int frame = 0;
  Box box;
  double score = 1;
};

// By the video's place in the truth, and the question's id.
using DetectedBoxes = std::map<std::pair<std::size_t, int>, std::vector<DetectedBox>>;

// From a CSV file, as docs/video-tasks.md describes it. Throws InputError.
DetectedBoxes read_detected_boxes(const std::filesystem::path& file, const PerceptionTruth& truth);

}  // namespace reelmark::data
