#pragma once

#include <filesystem>
#include <unordered_map>
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::data {

struct ClassScore {
  int label = 0;
  double score = 0;
};

// By a video's id without v_, the best first.
using ClassScores = std::unordered_map<std::string, std::vector<ClassScore>>;

// Each video's `top_k` best classes, from a video classifier's file. Its `results` give a video either one
// score for each name in its `class`, or a list of `label` and `score`. Throws InputError.
ClassScores read_class_scores(const std::filesystem::path& file, const Names& classes, std::size_t top_k);

}  // namespace reelmark::data
