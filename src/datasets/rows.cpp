#include "rows.hpp"

#include <map>

#include "reelmark/support/error.hpp"
#include "reelmark/support/limits.hpp"

namespace reelmark {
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
    require_shallow(text, file.string());
    return Records::parse(text);
  } catch (const Records::exception& error) {
    fail<InputError>("{}: {}", file.string(), error.what());
  }
}

std::vector<JsonRecord> read_records(const fs::path& file) {
  Records all = read_json(file);
  if (all.is_object()) all = rows_of(all);
  if (!all.is_array())
    fail<InputError>("{}: expected a JSON array with an object for each video", file.string());
  if (all.empty()) fail<InputError>("{}: the list is empty", file.string());
  std::vector<JsonRecord> records;
  records.reserve(all.size());
  for (Records& record : all) {
    records.push_back({.place = fmt::format("{}: record {}", file.native(), records.size() + 1),
                       .fields = std::move(record)});
  }
  return records;
}

std::string field_of(const Records& record, const std::string& name, const std::string& place) {
  const auto found = record.find(name);
  if (found == record.end() || !(found->is_string() || found->is_number())) {
    fail<InputError>("{}: expected an object with text or a number in '{}'", place, name);
  }
  if (found->is_string()) return trimmed(found->get<std::string>());
  return found->is_number_float() ? fmt::to_string(found->get<double>()) : found->dump();
}

}  // namespace reelmark
