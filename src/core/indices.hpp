#pragma once

#include <numeric>
#include <vector>

namespace reelmark {

inline std::vector<std::size_t> indices_below(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace reelmark
