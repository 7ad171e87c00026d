#pragma once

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

// Averages the consecutive vectors of `stack`, each as long as `mean`.
inline void average_into(std::span<const float> stack, std::span<float> mean) {
  const std::size_t count = stack.size() / mean.size();
  for (std::size_t column = 0; column < mean.size(); ++column) {
    double sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum += stack[i * mean.size() + column];
    mean[column] = static_cast<float>(sum / static_cast<double>(count));
  }
}

}  // namespace reelmark
