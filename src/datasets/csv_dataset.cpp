#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "reelmark/datasets/dataset.hpp"
#include "reelmark/support/csv.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

double seconds_in(const std::string& cell, std::string_view column, const std::string& place) {
  const std::optional<double> seconds = parse_number<double>(cell);
  if (!seconds || !std::isfinite(*seconds) || *seconds < 0) {
    fail<InputError>("{}: {} is '{}'; expected seconds, such as 12.5", place, column, cell);
  }
  return *seconds;
}

Segment segment_in(const std::string& start, const std::string& end, const std::string& place) {
  Segment segment;
  if (!start.empty()) segment.start = seconds_in(start, "start", place);
  if (!end.empty()) segment.end = seconds_in(end, "end", place);
  if (segment.end <= segment.start) fail<InputError>("{}: end ({}) is not after start", place, end);
  return segment;
}

std::string default_id(const std::string& path, const Segment& segment) {
  if (segment.whole()) return path;
  return fmt::format("{}#{}-{}", path, segment.start,
                     std::isinf(segment.end) ? "" : fmt::to_string(segment.end));
}

// Other columns are the user's own, but "start_time" or "Labels" ignored in silence would change a score.
void warn_of_near_misses(const std::filesystem::path& file, const CsvTable& table) {
  for (const std::string_view known : {"label", "split", "start", "end"}) {
    if (table.column(known)) continue;
    for (const std::string& name : table.header.cells) {
      if (name.find(known) == std::string::npos) continue;
      spdlog::warn("{}:{}: the column '{}' is ignored; only '{}' is read", file.string(), table.header.line,
                   name, known);
    }
  }
}

}  // namespace

Dataset read_csv_dataset(const Setting& settings) {
  const std::filesystem::path file = settings.at("annotations").path();
  const std::filesystem::path folder = videos_folder(settings, file.parent_path());
  const CsvTable table = read_csv(file, "path");
  warn_of_near_misses(file, table);
  const auto cell = [&](const CsvRow& row, std::string_view name) {
    const std::optional<std::size_t> column = table.column(name);
    return column ? row.cells[*column] : "";
  };

  std::map<std::string, int, decltype(&natural_less)> labels(&natural_less);
  std::map<std::string, std::string> spellings;
  for (const CsvRow& row : table.rows) {
    const std::string label = cell(row, "label");
    if (label.empty() || !labels.emplace(label, 0).second) continue;
    const std::optional<double> number = parse_number<double>(label);
    if (number && (*number == unlabelled || std::isnan(*number))) {
      spdlog::warn("{}:{}: '{}' counts as a class; leave the cell empty for no label", file.string(),
                   row.line, label);
    }
    const auto [other, is_new] =
        spellings.emplace(number ? fmt::to_string(*number) : lower_case(label), label);
    if (!is_new) {
      spdlog::warn("{}:{}: '{}' and '{}' count as two classes", file.string(), row.line, label,
                   other->second);
    }
  }
  Names classes;
  for (auto& [name, number] : labels) {
    number = static_cast<int>(classes.size());
    classes.push_back(name);
  }

  DatasetBuilder builder;
  for (const CsvRow& row : table.rows) {
    const std::string place = fmt::format("{}:{}", file.string(), row.line);
    const std::string path = listed_path(cell(row, "path"));
    if (path.empty()) fail<InputError>("{}: the path is empty", place);
    const std::optional<Split> split = table.column("split") ? parse_split(cell(row, "split")) : Split::test;
    if (!split) fail<InputError>("{}: split is '{}'; expected train, val or test", place, cell(row, "split"));
    const Segment segment = segment_in(cell(row, "start"), cell(row, "end"), place);
    const std::string id = cell(row, "id");
    const std::string label = cell(row, "label");
    builder.add({.id = id.empty() ? default_id(path, segment) : id,
                 .path = folder / path,
                 .segment = segment,
                 .label = label.empty() ? unlabelled : labels.at(label),
                 .split = *split},
                place);
  }
  return builder.finish(file, classes);
}

}  // namespace reelmark
