#include "data/trokens_lists.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "data/fields.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

// pandas writes 3.0 for 3 in a column that has ever had a gap.
std::string class_number(const std::string& text, std::string_view field, const std::string& place) {
  const std::optional<double> number = parse_number<double>(text);
  if (!number || *number < 0 || *number > 1e9 || *number != std::floor(*number)) {
    fail<InputError>("{}: {} is '{}'; expected a class number", place, field, text);
  }
  return std::to_string(static_cast<int>(*number));
}

// Whether every split counts its classes from the start, without gaps.
bool numbers_restart(const ListEntries& entries) {
  std::map<Split, std::set<int>> numbers;
  for (const ListEntry& entry : entries) numbers[entry.split].insert(std::stoi(entry.label));
  return std::ranges::all_of(numbers, [&](const auto& split) {
    const int first = *split.second.begin();
    return first <= 1 && first == *numbers.begin()->second.begin() &&
           *split.second.rbegin() - first + 1 == std::ssize(split.second);
  });
}

}  // namespace

ListEntries read_trokens_ssv2(const fs::path& file, Split split) {
  ListEntries entries;
  for (const JsonRecord& record : read_records(file)) {
    const std::string& place = record.place;
    entries.push_back({.place = place,
                       .path = record["id"] + ".webm",
                       .label = name_of(split) + class_number(record["label"], "label", place),
                       .split = split});
  }
  return entries;
}

ListEntries read_trokens_csv(const fs::path& file) {
  ListEntries entries;
  for (const CsvRecord& row : read_csv_records(file, {"vid_base_path", "label_id", "split"})) {
    entries.push_back({.place = row.place,
                       .path = listed_path(row["vid_base_path"]),
                       .label = class_number(row["label_id"], "label_id", row.place),
                       .split = split_in(row["split"], "split", row.place)});
  }
  if (!name_classes_by_folder(entries) && numbers_restart(entries)) {
    for (ListEntry& entry : entries) entry.label.insert(0, name_of(entry.split));
  }
  return entries;
}

ListEntries read_trokens_finegym(const fs::path& file) {
  ListEntries entries;
  std::size_t unused = 0;
  for (const JsonRecord& record : read_records(file)) {
    const std::string& place = record.place;
    const Split split = split_in(record["new_split"], "new_split", place);
    if (split == Split::test) {
      ++unused;
      continue;
    }
    entries.push_back({.place = place,
                       .path = fmt::format("videos/{}.mp4", record["id"]),
                       .label = class_number(record["label_id"], "label_id", place),
                       .split = split == Split::val ? Split::test : Split::train});
  }
  if (unused > 0) {
    spdlog::warn("{}: leaving out {} marked test, since Trokens tests on those marked val", file.string(),
                 counted(unused, "row"));
  }
  return entries;
}

}  // namespace reelmark::data
