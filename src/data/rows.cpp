#include "data/rows.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "core/json_checks.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

// pandas' default is an object of columns, each keyed by row number.
Records rows_of(const Records& columns) {
  std::map<std::string, Records, decltype(&natural_less)> rows(&natural_less);
  for (const auto& [name, column] : columns.items()) {
    for (const auto& [row, value] : column.items()) rows[row][name] = value;
  }
  Records records = Records::array();
  for (auto& [row, record] : rows) records.push_back(std::move(record));
  return records;
}

}  // namespace

std::vector<Line> placed_lines(const fs::path& file) {
  const std::string text = read_text(file);
  std::vector<Line> lines;
  std::size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    std::string content = trimmed(line);
    if (content.empty()) continue;
    lines.push_back({.place = fmt::format("{}:{}", file.native(), number), .text = std::move(content)});
  }
  if (lines.empty()) fail<InputError>("{}: the list is empty", file.string());
  return lines;
}

std::string CsvRecord::operator[](std::string_view column) const {
  const std::optional<std::size_t> found = columns->column(column);
  return found ? cells[*found] : "";
}

std::vector<CsvRecord> read_csv_records(const fs::path& file, const Names& required, Names& problems) {
  const std::size_t earlier_problems = problems.size();
  CsvTable table = read_csv(file, required.at(0), problems);
  for (const std::string& name : required) {
    if (table.column(name)) continue;
    fail<InputError>("{}:{}: the header has no '{}' column", file.string(), table.header.line, name);
  }
  if (table.rows.empty() && problems.size() == earlier_problems)
    fail<InputError>("{}: the list is empty below its header", file.string());
  return records_of(file, std::move(table));
}

std::vector<CsvRecord> read_csv_records(const fs::path& file, const Names& required) {
  Names problems;
  std::vector<CsvRecord> records = read_csv_records(file, required, problems);
  if (!problems.empty()) throw InputError(problems[0]);
  return records;
}

std::vector<CsvRecord> records_of(const fs::path& file, CsvTable table) {
  const auto columns = std::make_shared<const CsvTable>(CsvTable{.header = table.header});
  std::vector<CsvRecord> records;
  for (CsvRow& row : table.rows) {
    records.push_back({.place = fmt::format("{}:{}", file.native(), row.line),
                       .cells = std::move(row.cells),
                       .columns = columns});
  }
  return records;
}

Records read_json(const fs::path& file) {
  try {
    const std::string text = read_text(file);
    require_valid_json(text, file.string());
    return Records::parse(text);
  } catch (const Records::exception& error) {
    fail<InputError>("{}: {}", file.string(), error.what());
  }
}

std::string JsonRecord::operator[](std::string_view name) const {
  const std::optional<JsonView> value = fields.is_object() ? fields.find(name) : std::nullopt;
  const std::optional<std::string> text = value ? value->spelling() : std::nullopt;
  if (!text) fail<InputError>("{}: expected an object with text or a number in '{}'", place, name);
  return trimmed(*text);
}

std::vector<JsonRecord> read_records(const fs::path& file) {
  auto all = std::make_shared<const JsonFile>(file);
  if (all->root().is_object()) all = std::make_shared<const JsonFile>(file, rows_of(read_json(file)).dump());
  if (!all->root().is_list())
    fail<InputError>("{}: expected a JSON array with an object for each video", file.string());
  std::vector<JsonRecord> records;
  for (const JsonView& record : all->root().items()) {
    records.push_back({.place = fmt::format("{}: record {}", file.native(), records.size() + 1),
                       .fields = record,
                       .file = all});
  }
  if (records.empty()) fail<InputError>("{}: the list is empty", file.string());
  return records;
}

std::string name_in(std::string text, std::string_view field, const std::string& place) {
  if (text.empty()) fail<InputError>("{}: {} is empty", place, field);
  if (text == "#NAME?")
    fail<InputError>("{}: {} is '#NAME?'; a spreadsheet took it for a formula, so use the original file",
                     place, field);
  return text;
}

int number_in(const std::string& text, std::size_t limit, std::string_view field, const std::string& place) {
  // pandas writes 3.0 for 3 in a column that has ever had a gap.
  const std::optional<double> number = parse_number<double>(text);
  if (!number || *number != std::floor(*number) || *number < 0 || *number >= static_cast<double>(limit))
    fail<InputError>("{}: {} is '{}'; expected a whole number from 0 to {}", place, field, text, limit - 1);
  return static_cast<int>(*number);
}

double seconds_in(const std::string& text, std::string_view field, const std::string& place) {
  const std::optional<double> seconds = parse_number<double>(text);
  if (!seconds || !std::isfinite(*seconds) || *seconds < 0)
    fail<InputError>("{}: {} is '{}'; expected seconds, such as 12.5", place, field, text);
  return *seconds;
}

Split split_in(const std::string& text, std::string_view field, const std::string& place) {
  if (const std::optional<Split> split = parse_split(text)) return *split;
  fail<InputError>("{}: {} is '{}'; expected train, val or test", place, field, text);
}

Split split_in(const JsonView& value) {
  if (const std::optional<Split> split = parse_split(value.text())) return *split;
  value.reject(fmt::format("is '{}'; expected training, validation or testing", value.text()));
}

std::optional<int> take_last_number(std::string& text) {
  const std::size_t gap = text.find_last_of(" \t,;");
  if (gap == std::string::npos) return std::nullopt;
  const std::optional<int> number = parse_number<int>(std::string_view(text).substr(gap + 1));
  if (number) text = trimmed(text.substr(0, text.find_last_not_of(" \t,;", gap) + 1));
  return number;
}

LabelledClip labelled_clip_in(const Line& line, std::size_t classes) {
  std::string path = listed_path(line.text);
  const std::optional<int> label = take_last_number(path);
  if (!label || *label < 0 || std::cmp_greater_equal(*label, classes) || path.empty())
    fail<InputError>("{}: expected a clip and a class from 0 to {}; found '{}'", line.place, classes - 1,
                     line.text);
  return {.path = path, .label = *label};
}

std::string class_path_in(const Line& line) {
  std::string path = listed_path(line.text);
  take_last_number(path);
  const bool has_more_words = path.find_first_of(" \t") != std::string::npos && !has_video_extension(path);
  if (path.find('/') == std::string::npos || path.ends_with('/') || has_more_words)
    fail<InputError>("{}: expected Class/video.avi, with or without a class number; found '{}'", line.place,
                     line.text);
  return path;
}

}  // namespace reelmark::data
