#pragma once

#include "core/text.hpp"

namespace reelmark {

struct PublishedTable {
  struct Column {
    std::string title;
    std::string key;        // Among the figures.
    std::string benchmark;  // Empty if no row of ours belongs here.
    int samples = 0;        // 0 for all.
    bool per_class = false;
    std::string task;      // If not the table's.
    bool is_mean = false;  // Of the columns before it, with an error counted as 1 - error.
  };

  std::string title;
  std::string task;
  std::vector<Column> columns;
  std::string_view figures;  // As CSV, whose first columns are the model and the source.
  Names notes;

  // For each model: its name, its source, and each column's figure as printed, or "-".
  std::vector<Names> lines() const;
};

// `name` is severe, severe++ or vjepa2.
const std::vector<PublishedTable>& published_tables(std::string_view name);

}  // namespace reelmark
