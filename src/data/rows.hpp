#pragma once

#include <memory>

#include "core/csv.hpp"
#include "core/files.hpp"
#include "data/json_view.hpp"
#include "reelmark/core/json.hpp"

// The rows of text, CSV and JSON lists. A row's `place` is its file, with its line or record.
namespace reelmark::data {

struct Line {
  std::string place;
  std::string text;
};

// The lines of a file that are not blank, trimmed.
std::vector<Line> placed_lines(const fs::path& file);

struct CsvRecord {
  std::string place;
  Names cells;
  std::shared_ptr<const CsvTable> columns;  // The header alone.

  // Empty if there is no such column.
  std::string operator[](std::string_view column) const;
};

// The first of the `required` columns marks the header.
std::vector<CsvRecord> read_csv_records(const fs::path& file, const Names& required, Names& problems);
// Throws InputError for the first malformed row.
std::vector<CsvRecord> read_csv_records(const fs::path& file, const Names& required);
std::vector<CsvRecord> records_of(const fs::path& file, CsvTable table);

// Not ordered_json, whose lookups are linear, since a column may have 30,000 keys.
using Records = nlohmann::json;

Records read_json(const fs::path& file);

struct JsonRecord {
  std::string place;
  JsonView fields;
  std::shared_ptr<const JsonFile> file;  // Keeps `fields` alive.

  // A string or a number, as text. Throws InputError.
  std::string operator[](std::string_view name) const;
};

// An array of objects, or pandas' object of columns.
std::vector<JsonRecord> read_records(const fs::path& file);

}  // namespace reelmark::data
