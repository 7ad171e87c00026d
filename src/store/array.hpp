#pragma once

#include <functional>
#include <span>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::store {

// An array in a user's file. Nothing is read until it is asked for, since the file may hold much else.
// The functions throw InputError, and leave naming the file to the caller.
struct Array {
  std::string name;  // Empty if the file holds nothing but this array.
  std::vector<std::size_t> shape;
  bool holds_floats = false;
  bool holds_text = false;
  // Fills `values` with whole rows of numbers, in row-major order, from the row `first` on. Without values,
  // it only checks that the file holds as many as the shape says.
  std::function<void(std::size_t first, std::span<float> values)> read_rows;
  // Every element as text, in row-major order.
  std::function<Names()> read_texts;
};

// The product of the sizes. Throws InputError if no file could hold so many.
std::size_t count_of(std::span<const std::size_t> shape);

}  // namespace reelmark::store
