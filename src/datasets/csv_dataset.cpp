#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "fields.hpp"
#include "listing.hpp"

namespace reelmark {
namespace {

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
  Listing listing;
  const std::vector<CsvRecord> rows = read_csv_records(file, {"path"}, listing.problems());
  if (!rows.empty()) warn_of_near_misses(file, *rows[0].columns);

  std::map<std::string, int, decltype(&natural_less)> labels(&natural_less);
  std::map<std::string, std::string> spellings;
  for (const CsvRecord& row : rows) {
    const std::string label = row["label"];
    if (label.empty() || !labels.emplace(label, 0).second) continue;
    const std::optional<double> number = parse_number<double>(label);
    if (number && (*number == unlabelled || std::isnan(*number))) {
      spdlog::warn("{}: '{}' counts as a class; leave the cell empty for no label", row.place, label);
    }
    const auto [other, is_new] =
        spellings.emplace(number ? fmt::to_string(*number) : lower_case(label), label);
    if (!is_new) {
      spdlog::warn("{}: '{}' and '{}' count as two classes", row.place, label, other->second);
    }
  }
  Names classes;
  for (auto& [name, number] : labels) {
    number = static_cast<int>(classes.size());
    classes.push_back(name);
  }

  listing.add(rows, [&](const CsvRecord& row) {
    const std::string path = listed_path(row["path"]);
    if (path.empty()) fail<InputError>("{}: the path is empty", row.place);
    const std::optional<Split> split = row.columns->column("split") ? parse_split(row["split"]) : Split::test;
    if (!split) fail<InputError>("{}: split is '{}'; expected train, val or test", row.place, row["split"]);
    const Segment segment = segment_in(row["start"], row["end"], row.place);
    const std::string id = row["id"];
    const std::string label = row["label"];
    return Video{.id = id.empty() ? default_id(path, segment) : id,
                 .path = folder / path,
                 .segment = segment,
                 .label = label.empty() ? unlabelled : labels.at(label),
                 .split = *split};
  });
  return listing.finish({.source = file, .classes = classes});
}

}  // namespace reelmark
