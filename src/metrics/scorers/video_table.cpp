#include "metrics/scorers/video_table.hpp"
#include <cmath>
#include "metrics/scorers/video_index.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

CsvTable read_keyed(const std::filesystem::path& file) {
  if (const auto key = find_key_column(file, {"id", "path"})) return read_csv(file, *key);
  fail<InputError>("{}:1: found no header line with an 'id' or a 'path' column", file.string());
}

}  // namespace

VideoTable::VideoTable(const std::filesystem::path& file)
    : file_(file), table_(read_keyed(file)), id_column_(column(table_.column("id") ? "id" : "path")) {
  const std::optional<std::size_t> path = table_.column("path");
  for (CsvRow& row : table_.rows) {
    std::string& id = row.cells[id_column_];
    if (id.empty() && path) id = row.cells[*path];
    if (id.starts_with('\'') && id.find_first_of("=+-@") == 1) id.erase(0, 1);  // csv_line() adds this.
    if (id.empty() || id == "#NAME?")
      fail<InputError>("{}:{}: the id is {}", file.string(), row.line,
                       id.empty() ? "empty" : "'#NAME?'; a spreadsheet took it for a formula");
  }
}

std::size_t VideoTable::column(std::string_view name) const {
  const std::optional<std::size_t> found = table_.column(name);
  if (!found) reject_header(fmt::format("has no '{}' column", name));
  return *found;
}

double VideoTable::number(const CsvRow& row, std::size_t column) const {
  const std::optional<double> value = parse_number<double>(row.cells[column]);
  if (!value || !std::isfinite(*value))
    reject(row, fmt::format("'{}' is '{}'; expected a finite number, such as 2.5",
                            table_.header.cells[column], row.cells[column]));
  return *value;
}

void VideoTable::keep_split(const ScoreRequest& request, Notes& notes) {
  const std::optional<std::size_t> named = table_.column("split");
  notes.has_splits &= named.has_value();
  if (!named) return;
  std::set<Split> splits;
  for (const CsvRow& row : rows()) {
    const std::optional<Split> split = parse_split(row.cells[*named]);
    if (!split) reject(row, fmt::format("split is '{}'; expected train, val or test", row.cells[*named]));
    splits.insert(*split);
  }
  const bool only_test =
      request.split.empty() && !splits.contains(Split::val) && splits.contains(Split::test);
  const Split kept = only_test ? Split::test : chosen_split(request, splits, "videos");
  std::erase_if(table_.rows, [&](const CsvRow& row) { return parse_split(row.cells[*named]) != kept; });
}

void VideoTable::require_only_prediction(std::string_view name) const {
  for (const std::string& other : table_.header.cells) {
    if (other.find("pred") != std::string::npos)
      reject_header(
          fmt::format("has both '{0}' and '{1}'; keep only the predictions, as '{0}'", name, other));
  }
}

void VideoTable::reject_header(std::string_view cause) const {
  fail<InputError>("{}:{}: the header {}", file_.string(), table_.header.line, cause);
}

void VideoTable::reject(const CsvRow& row, std::string_view cause) const {
  fail<InputError>("{}:{}: {}: {}", file_.string(), row.line, id(row), cause);
}

}  // namespace reelmark::metrics
