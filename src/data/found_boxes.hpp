#pragma once

#include "data/perception_test.hpp"

namespace reelmark {

// What a detector offers as an answer to a grounded question, in one frame.
struct FoundBox {
  int frame = 0;
  Box box;
  double score = 1;
};

// By the video's place in the truth, and the question's id.
using FoundBoxes = std::map<std::pair<std::size_t, int>, std::vector<FoundBox>>;

// From a CSV file, as docs/perception-test.md describes it. Throws InputError.
FoundBoxes read_found_boxes(const std::filesystem::path& file, const PerceptionTruth& truth);

}  // namespace reelmark
