#include "core/csv.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/tokenizer.hpp>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

// Boost.Tokenizer expects backslash escapes, but spreadsheets double their quotes and leave backslashes
// alone, so this converts a record. Empty if a quoted cell is still open at its end.
std::optional<std::string> with_backslash_escapes(std::string_view record, char separator) {
  std::string escaped;
  bool quoted = false;
  bool at_start = true;
  for (std::size_t i = 0; i < record.size(); ++i) {
    const char character = record[i];
    if (quoted && record.substr(i).starts_with("\"\"")) {
      escaped += '\\';
      ++i;
    } else if (character == '"' && (quoted || at_start)) {
      quoted = !quoted;
    } else if (character == '"' || character == '\\') {
      escaped += '\\';
    }
    escaped += character;
    at_start = !quoted && (character == separator || (at_start && character == ' '));
  }
  if (quoted) return std::nullopt;
  return escaped;
}

std::optional<Names> cells_of(std::string_view record, char separator) {
  const std::optional<std::string> escaped = with_backslash_escapes(record, separator);
  if (!escaped) return std::nullopt;
  Names cells;
  for (const std::string& cell : boost::tokenizer(*escaped, boost::escaped_list_separator('\\', separator))) {
    cells.push_back(trimmed(cell));
  }
  return cells;
}

// The header row and the separator that it uses.
std::optional<std::pair<CsvRow, char>> find_header(const std::vector<std::string_view>& lines,
                                                   std::string_view key_column) {
  constexpr std::size_t max_title_lines = 20;
  for (std::size_t i = 0; i < std::min(lines.size(), max_title_lines); ++i) {
    for (const char separator : {',', ';', '\t'}) {
      const Names cells = cells_of(lower_case(lines[i]), separator).value_or(Names{});
      if (std::ranges::count(cells, key_column) > 0)
        return std::pair(CsvRow{.line = i + 1, .cells = cells}, separator);
    }
  }
  return std::nullopt;
}

bool all_empty(const Names& cells, std::size_t from) {
  return std::all_of(cells.begin() + static_cast<std::ptrdiff_t>(from), cells.end(),
                     [](const std::string& cell) { return cell.empty(); });
}

}  // namespace

std::optional<std::size_t> CsvTable::column(std::string_view name) const {
  const auto found = std::ranges::find(header.cells, name);
  if (found == header.cells.end()) return std::nullopt;
  return found - header.cells.begin();
}

CsvTable read_csv(const fs::path& file, std::string_view key_column, Names& problems) {
  constexpr std::size_t max_lines_in_a_row = 100;
  const std::string text = read_text(file);
  const std::vector<std::string_view> lines = lines_of(text);
  const auto found = find_header(lines, key_column);
  if (!found) fail<InputError>("{}:1: found no header line with a '{}' column", file.string(), key_column);
  auto [header, separator] = *found;
  while (header.cells.back().empty()) header.cells.pop_back();
  for (const std::string& name : header.cells) {
    if (!name.empty() && std::ranges::count(header.cells, name) > 1)
      fail<InputError>("{}:{}: the column '{}' appears twice", file.string(), header.line, name);
  }

  CsvTable table{.header = header};
  const std::size_t width = header.cells.size();
  for (std::size_t next = header.line; next < lines.size();) {
    const std::size_t line = next + 1;
    std::string record(lines[next++]);
    std::optional<Names> cells = cells_of(record, separator);
    while (!cells && next < lines.size() && next - line < max_lines_in_a_row) {
      record.append("\n").append(lines[next++]);
      cells = cells_of(record, separator);
    }
    if (!cells) {
      problems.push_back(fmt::format("{}:{}: a quote is opened and never closed", file.string(), line));
      next = line;
      continue;
    }
    if (all_empty(*cells, 0)) continue;
    if (cells->size() < width || !all_empty(*cells, width)) {
      problems.push_back(fmt::format("{}:{}: {}, but the header has {}", file.string(), line,
                                     counted(cells->size(), "cell"), width));
      continue;
    }
    cells->resize(width);
    table.rows.push_back({.line = line, .cells = std::move(*cells)});
  }
  return table;
}

CsvTable read_csv(const fs::path& file, std::string_view key_column) {
  Names problems;
  CsvTable table = read_csv(file, key_column, problems);
  if (!problems.empty()) throw InputError(problems[0]);
  return table;
}

std::optional<std::string> find_key_column(const fs::path& file, const Names& names) {
  const std::string text = read_text(file);
  const std::vector<std::string_view> lines = lines_of(text);
  for (const std::string& name : names) {
    if (find_header(lines, name)) return name;
  }
  return std::nullopt;
}

std::string csv_line(const std::vector<std::string>& cells) {
  Names written = cells;
  for (std::string& cell : written) {
    if (cell.find_first_of("=+-@\t\r") == 0 && !parse_number<double>(cell)) cell.insert(0, "'");
    if (cell.find_first_of(",;\"\t\r\n") != std::string::npos) {
      cell = '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
    }
  }
  return boost::join(written, ",") + '\n';
}

}  // namespace reelmark
