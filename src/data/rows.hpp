#pragma once

#include <memory>

#include "core/csv.hpp"
#include "core/files.hpp"
#include "data/json_view.hpp"
#include "reelmark/data/dataset.hpp"

// The rows of text, CSV and JSON lists, and the values in them. A row's `place` is its file, with its line or
// record. A bad value is an InputError at that place.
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

// Returns the text. Throws if it is empty or is a spreadsheet's "#NAME?".
std::string name_in(std::string text, std::string_view field, const std::string& place);

// A whole number below `limit`.
int number_in(const std::string& text, std::size_t limit, std::string_view field, const std::string& place);

double seconds_in(const std::string& text, std::string_view field, const std::string& place);

Split split_in(const std::string& text, std::string_view field, const std::string& place);
Split split_in(const JsonView& value);

// Takes the last word off `text`, if it is a whole number and other words precede it.
std::optional<int> take_last_number(std::string& text);

struct LabelledClip {
  std::string path;
  int label = 0;
};

// Parses a line such as "clip 12".
LabelledClip labelled_clip_in(const Line& line, std::size_t classes);

// Parses a line such as "Class/video.avi", with or without a number after it.
std::string class_path_in(const Line& line);

}  // namespace reelmark::data
