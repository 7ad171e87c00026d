#pragma once

#include "reelmark/support/text.hpp"

namespace reelmark {

struct PublishedTable {
  struct Column {
    std::string title;
    std::string benchmark;
    int samples = 0;  // 0 for all.
    bool per_class = false;
    std::string task;  // If not the table's.
  };

  struct Row {
    std::string method;
    std::string source;
    std::string figures;  // As printed, between spaces.
  };

  std::string title;
  std::string task;
  std::vector<Column> columns;
  std::vector<Row> rows;
  Names notes;
};

// `name` is severe or vjepa2.
const std::vector<PublishedTable>& published_tables(std::string_view name);

}  // namespace reelmark
