#include "tasks/tracks/feature_grid.hpp"
#include <ATen/ATen.h>
#include <cmath>

namespace reelmark::tasks {
namespace {

constexpr double min_length = 1e-6;

at::Tensor unit_rows(const at::Tensor& vectors) {
  return vectors / vectors.norm(2, -1, true).clamp_min(min_length);
}

}  // namespace

FeatureGrid::FeatureGrid(const at::Tensor& map)
    : rows_(static_cast<int>(map.size(0))),
      columns_(static_cast<int>(map.size(1))),
      cells_(unit_rows((map - map.mean(at::IntArrayRef{0, 1})).flatten(0, 1))) {
  std::vector<int> corners;
  for (int row = 0; row < rows_; ++row) {
    for (int column = 0; column < columns_; ++column)
      std::ranges::copy(corners_from(row, column), std::back_inserter(corners));
  }
  const at::Tensor around = at::embedding(cells_, at::tensor(corners).view({-1, 4}).to(cells_.device()));
  corner_products_ = at::bmm(around, around.mT()).cpu().contiguous();
}

std::array<int, 4> FeatureGrid::corners_from(int row, int column) const {
  const int right = std::min(column + 1, columns_ - 1);
  const int below = std::min(row + 1, rows_ - 1);
  return {row * columns_ + column, row * columns_ + right, below * columns_ + column,
          below * columns_ + right};
}

FeatureGrid::Blend FeatureGrid::blend_at(Point place) const {
  const double x = std::clamp(place.x * columns_ - 0.5, 0.0, columns_ - 1.0);
  const double y = std::clamp(place.y * rows_ - 0.5, 0.0, rows_ - 1.0);
  const auto column = static_cast<int>(x);
  const auto row = static_cast<int>(y);
  const double across = x - column;
  const double down = y - row;
  return {.cells = corners_from(row, column),
          .weights = {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across}};
}

at::Tensor FeatureGrid::sample(std::span<const Point> places) const {
  at::Tensor shares = at::zeros({std::ssize(places), cells_.size(0)}, at::kFloat);
  auto share = shares.accessor<float, 2>();
  for (std::int64_t i = 0; i < std::ssize(places); ++i) {
    const auto [cells, weights] = blend_at(places[i]);
    for (int corner = 0; corner < 4; ++corner) share[i][cells[corner]] += static_cast<float>(weights[corner]);
  }
  return unit_rows(at::mm(shares.to(cells_.device()), cells_));
}

at::Tensor FeatureGrid::products(const at::Tensor& vectors) const {
  return at::mm(vectors, cells_.t()).cpu().contiguous();
}

double FeatureGrid::cosine(const float* products, Point place) const {
  const auto [cells, weights] = blend_at(place);
  const float* among = static_cast<const float*>(corner_products_.const_data_ptr()) + 16 * cells[0];
  double product = 0;
  double squared_length = 0;
  for (int a = 0; a < 4; ++a) {
    product += weights[a] * products[cells[a]];
    for (int b = 0; b < 4; ++b) squared_length += weights[a] * weights[b] * among[4 * a + b];
  }
  return product / std::sqrt(std::max(squared_length, min_length));
}

}  // namespace reelmark::tasks
