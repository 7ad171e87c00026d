#pragma once

#include "report/leaderboard.hpp"

namespace reelmark::report {

// One table of models by benchmarks, as docs/tables.md describes it. All text is plain, and each format
// escapes it. `notes` are the texts of footnotes, to which Footnotes gives letters.
struct PaperTable {
  struct Column {
    std::string group;  // Neighbours with the same group share a heading.
    std::string title;
    std::string detail;  // "5-way 1-shot", and the settings in which it differs from a namesake.
    std::string metric;  // Empty for a mean.
    bool higher_is_better = true;
    Names notes;
  };

  enum class Status : std::uint8_t { absent, failed, unranked, ranked, best };

  struct Cell {
    Status status = Status::absent;
    std::string figure;  // As it is printed.
    std::string low;     // Empty without an interval.
    std::string high;
    Names notes;

    std::string text() const;      // The figure, "failed" or a dash.
    std::string interval() const;  // "[58.3, 82.5]", or empty.
    const char* status_name() const;
  };

  struct Line {
    std::string model;
    std::string source;  // Empty for the runs' own models, which come first.
    Names notes;
    std::vector<Cell> cells;
  };

  // `boards` must outlive the table.
  explicit PaperTable(const Leaderboard& boards);

  std::string caption() const;
  // The end of the neighbours that share the group of column `first`.
  std::size_t group_end(std::size_t first) const;
  // What stands under a column's title: its detail, and its metric unless the caption gives that.
  Names subtitles(const Column& column) const;

  const Leaderboard* leaderboard;
  std::vector<Column> columns;
  std::vector<Line> lines;
  Names remarks;              // On the whole table, such as the credits of the sources.
  std::string shared_metric;  // Empty if the columns' metrics differ.
};

// Letters a table's footnotes in the order in which they are read.
class Footnotes {
 public:
  explicit Footnotes(const PaperTable& table);

  // "a,c".
  std::string marks(const Names& notes) const;
  const Names& all() const { return notes_; }

 private:
  Names notes_;
  std::map<std::string, std::size_t> numbers_;
};

// "mAP" for `map`, and "relative error ↓".
std::string metric_label(const PaperTable::Column& column);

std::string table_as_markdown(const PaperTable& table);
std::string table_as_csv(const PaperTable& table);
std::string table_as_latex(const PaperTable& table);
// For templates/paper_table.html. Null if no row has a score.
Json table_as_page_data(const PaperTable& table);

}  // namespace reelmark::report
