#include "metrics/scorers/assignment.hpp"
#include <algorithm>
#include <limits>

namespace reelmark::metrics {
namespace {

constexpr std::size_t none = std::numeric_limits<std::size_t>::max();
constexpr double far = std::numeric_limits<double>::infinity();

// The Hungarian method, for no more rows than columns. Each row is added along its cheapest augmenting path.
template <class Cost>
std::vector<std::size_t> row_of_each_column(const Cost& cost, std::size_t rows, std::size_t columns) {
  const std::size_t entry = columns;  // A spare column, which holds the row that is coming in.
  std::vector<std::size_t> owner(columns + 1, none);
  std::vector<std::size_t> previous(columns + 1);
  std::vector<double> row_price(rows);
  std::vector<double> column_price(columns + 1);
  for (std::size_t row = 0; row < rows; ++row) {
    std::vector<double> slack(columns + 1, far);
    std::vector<bool> reached(columns + 1);
    std::size_t at = entry;
    owner[entry] = row;
    while (owner[at] != none) {
      reached[at] = true;
      std::size_t nearest = none;
      for (std::size_t column = 0; column < columns; ++column) {
        if (reached[column]) continue;
        const double reduced = cost(owner[at], column) - row_price[owner[at]] - column_price[column];
        if (reduced < slack[column]) {
          slack[column] = reduced;
          previous[column] = at;
        }
        if (nearest == none || slack[column] < slack[nearest]) nearest = column;
      }
      const double step = slack[nearest];
      for (std::size_t column = 0; column <= columns; ++column) {
        if (reached[column]) {
          row_price[owner[column]] += step;
          column_price[column] -= step;
        } else {
          slack[column] -= step;
        }
      }
      at = nearest;
    }
    for (; at != entry; at = previous[at]) owner[at] = owner[previous[at]];
  }
  owner.pop_back();
  return owner;
}

}  // namespace

std::vector<std::pair<std::size_t, std::size_t>> best_assignment(std::span<const double> gains,
                                                                 std::size_t rows, std::size_t columns) {
  const bool turned = rows > columns;
  const auto cost = [&](std::size_t few, std::size_t many) {
    return -gains[turned ? many * columns + few : few * columns + many];
  };
  const std::vector<std::size_t> owners =
      row_of_each_column(cost, std::min(rows, columns), std::max(rows, columns));
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t many = 0; many < owners.size(); ++many) {
    if (owners[many] != none) pairs.emplace_back(turned ? many : owners[many], turned ? owners[many] : many);
  }
  return pairs;
}

}  // namespace reelmark::metrics
