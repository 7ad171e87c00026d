#pragma once

#include <ATen/core/Tensor.h>
#include <array>
#include <span>
#include "data/shapes.hpp"

namespace reelmark::tasks {

// One frame's features, less their mean, as a field that is bilinear between the centres of its cells.
class FeatureGrid {
 public:
  // `map` is fp32 [rows, columns, D], on any device.
  explicit FeatureGrid(const at::Tensor& map);

  // A cell's width and height, as shares of the frame.
  Point cell() const { return {.x = 1.0 / columns_, .y = 1.0 / rows_}; }
  // Unit vectors [places, D].
  at::Tensor sample(std::span<const Point> places) const;
  // Those of each of [count, D] vectors with each cell: [count, cells] on the CPU.
  at::Tensor products(const at::Tensor& vectors) const;
  // Of a unit vector with the field at one place, from its row of products().
  double cosine(const float* products, Point place) const;

 private:
  // The cells around a place, row by row, and their weights.
  struct Blend {
    std::array<int, 4> cells;
    std::array<double, 4> weights;
  };

  std::array<int, 4> corners_from(int row, int column) const;
  Blend blend_at(Point place) const;

  int rows_;
  int columns_;
  at::Tensor cells_;  // [cells, D], of unit length.
  // On the CPU, [cells, 4, 4]: the products among the corners of a blend that starts at a cell. They give its
  // length without a pass over D.
  at::Tensor corner_products_;
};

}  // namespace reelmark::tasks
