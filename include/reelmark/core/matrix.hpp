#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace reelmark {

// Row-major floats.
struct Matrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;

  Matrix() = default;
  Matrix(std::size_t row_count, std::size_t column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  std::span<float> row(std::size_t index) { return std::span(values).subspan(index * columns, columns); }
  std::span<const float> row(std::size_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }
};

// Each row of `values` is a video's `count` vectors, one for each position in time.
struct Steps {
  Matrix values;
  std::size_t count = 1;
};

// Averages the consecutive vectors of `stack`, each as long as `mean`.
inline void average_into(std::span<const float> stack, std::span<float> mean) {
  const std::size_t count = stack.size() / mean.size();
  std::array<double, 256> sums{};
  for (std::size_t first = 0; first < mean.size(); first += sums.size()) {
    const std::size_t size = std::min(sums.size(), mean.size() - first);
    sums.fill(0);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t j = 0; j < size; ++j) sums[j] += stack[i * mean.size() + first + j];
    }
    for (std::size_t j = 0; j < size; ++j)
      mean[first + j] = static_cast<float>(sums[j] / static_cast<double>(count));
  }
}

}  // namespace reelmark
