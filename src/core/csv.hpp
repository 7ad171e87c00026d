#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reelmark/core/text.hpp"

namespace reelmark {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;  // Trimmed; one for each column.
};

struct CsvTable {
  CsvRow header;  // In lower case.
  std::vector<CsvRow> rows;

  std::optional<std::size_t> column(std::string_view name) const;
};

// The header is the first line that has `key_column` between commas, semicolons or tabs, which also
// settles the separator. Title lines above it and empty rows are passed over.
CsvTable read_csv(const std::filesystem::path& file, std::string_view key_column);
// The same, but a malformed row is passed over and added to `problems`.
CsvTable read_csv(const std::filesystem::path& file, std::string_view key_column, Names& problems);
// The first of `names` for which read_csv() would find a header.
std::optional<std::string> find_key_column(const std::filesystem::path& file, const Names& names);

// One line of CSV. A cell that a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace reelmark
