#include "store/array.hpp"

#include <fmt/ranges.h>

#include "reelmark/core/error.hpp"

namespace reelmark::store {

std::size_t count_of(std::span<const std::size_t> shape) {
  constexpr std::size_t max_count = std::size_t{1} << 44;
  std::size_t count = 1;
  for (const std::size_t size : shape) {
    if (size > max_count || (size > 0 && count > max_count / size))
      fail<InputError>("is damaged: it has an array of the shape {}", shape);
    count *= size;
  }
  return count;
}

}  // namespace reelmark::store
