#pragma once

#include "report/paper/table.hpp"

namespace reelmark::report {

// One column of the paper's table, before its cells are written: the rows that it compares, and the published
// figures that they may be compared with.
struct Benchmark {
  PaperTable::Column heading;
  std::vector<const Board*> boards;  // One, or one for each published recipe. A mean has none.
  std::map<std::string, const Standing*> standings;  // By model.
  const PublishedTable* paper = nullptr;
  std::size_t place = 0;  // Among the paper's columns.

  const Row& first() const { return boards[0]->best(); }
  const PublishedTable::Column& published() const { return paper->columns[place]; }
  // A line of the paper has the model's name and its source before its figures.
  const std::string& figure_in(const Names& line) const { return line[place + 2]; }
};

// In the table's order: the published columns as their papers have them, and then the others by group. The
// leaderboard must outlive them.
std::vector<Benchmark> benchmarks_of(const Leaderboard& leaderboard);

// The meanings of the marks that keep a row from being compared with a published column.
std::string why_not_comparable(const Row& row, const PublishedTable::Column& column);

}  // namespace reelmark::report
