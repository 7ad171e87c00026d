#pragma once

#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

// One of UCFRep's MATLAB files. Frames count from 0.
struct Repetitions {
  int count = 0;
  int first_frame = 0;
  int last_frame = 0;
  std::vector<int> bounds;  // The cycles' boundaries. Like `before` and `after`, it counts from first_frame.
  // For each frame, the length less one of the cycle that ends there, and of the one that starts there; -1
  // where there is none.
  std::vector<int> before;
  std::vector<int> after;
};

// Throws InputError.
Repetitions read_repetitions(const std::filesystem::path& file);

struct RepetitionAnnotations final : Annotations {
  std::vector<Repetitions> videos;           // Numbered as the dataset's.
  std::vector<std::filesystem::path> files;  // One for each video.
};

}  // namespace reelmark::data
