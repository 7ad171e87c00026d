#include <boost/algorithm/string/split.hpp>

#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Epic100Options {
  Options options;
  DatasetPaths paths{options, "The folder that holds `EPIC_100_train.csv` and `EPIC_100_validation.csv`."};
  std::string target =
      options.choice("target", "verb", {"verb", "noun", "action"},
                     "What to classify. An action is a pair of a verb and a noun that some row has.");
};

constexpr double epic_frame_rate = 60;

Names read_epic100_classes(const DatasetPaths& paths, const std::string& kind, std::size_t count,
                           Listing& listing) {
  Names classes = numbered_classes(count);
  if (const std::optional<fs::path> file = paths.find_list({"EPIC_100_" + kind + "_classes.csv"})) {
    listing.read(read_csv_records(*file, {"id", "key"}, listing.problems()), [&](const CsvRecord& row) {
      classes[number_in(row["id"], count, "id", row.place)] = row["key"];
    });
  }
  return classes;
}

// A spreadsheet saves a timestamp as minutes and tenths of a second, which must be an error.
double timestamp_in(const CsvRecord& row, std::string_view column) {
  const std::string text = row[column];
  Names parts;
  boost::split(parts, text, [](char letter) { return letter == ':'; });
  if (parts.size() == 3) {
    const auto hours = parse_number<unsigned>(parts[0]);
    const auto minutes = parse_number<unsigned>(parts[1]);
    const auto seconds = parse_number<double>(parts[2]);
    if (hours && minutes && seconds && *minutes < 60 && *seconds >= 0 && *seconds <= 60) {
      return *hours * 3600.0 + *minutes * 60.0 + *seconds;
    }
  }
  fail<InputError>("{}: {} is '{}'; expected hours, minutes and seconds, such as 00:01:02.50", row.place,
                   column, text);
}

Segment timed_segment(const CsvRecord& row) {
  const Segment segment{.start = timestamp_in(row, "start_timestamp"),
                        .end = timestamp_in(row, "stop_timestamp")};
  if (segment.end <= segment.start)
    fail<InputError>("{}: stop_timestamp ({}) is not after start_timestamp", row.place,
                     row["stop_timestamp"]);
  return segment;
}

// The publisher's folders of frames differ in rate, so only the frames' numbers, from 1, can cut them.
Segment numbered_segment(const CsvRecord& row, double rate) {
  const auto frame = [&](std::string_view column) {
    return number_in(row[column], 100'000'000, column, row.place);
  };
  return {.start = std::max(0, frame("start_frame") - 1) / rate, .end = frame("stop_frame") / rate};
}

Dataset read_epic100_dataset(const Setting& settings) {
  const Epic100Options given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const fs::path folder = paths.folder();
  const std::string& target = given.target;
  const double rate = read_frame_rate(given.options).value_or(epic_frame_rate);
  Listing listing;
  const Names verbs = read_epic100_classes(paths, "verb", 97, listing);
  const Names nouns = read_epic100_classes(paths, "noun", 300, listing);
  const VideoFinder finder(paths.videos_folder());
  const auto action_in = [&](const CsvRecord& row) {
    const int verb = number_in(row["verb_class"], verbs.size(), "verb_class", row.place);
    return std::pair(verb, number_in(row["noun_class"], nouns.size(), "noun_class", row.place));
  };

  std::vector<std::pair<Split, std::vector<CsvRecord>>> lists;
  const Names columns = {"narration_id",   "video_id",   "start_timestamp",
                         "stop_timestamp", "verb_class", "noun_class"};
  for (const SplitList& list : paths.split_lists({"EPIC_100_train.csv"}, {"EPIC_100_validation.csv"})) {
    lists.emplace_back(list.split, read_csv_records(list.file, columns, listing.problems()));
  }

  // An action is a pair of a verb and a noun that some row has. Bad rows are reported below.
  std::map<std::pair<int, int>, int> actions;
  for (const auto& [split, rows] : lists) {
    Listing().read(rows, [&](const CsvRecord& row) { actions.emplace(action_in(row), 0); });
  }
  Names action_names;
  for (auto& [action, label] : actions) {
    label = static_cast<int>(action_names.size());
    action_names.push_back(verbs[action.first] + ' ' + nouns[action.second]);
  }

  for (const auto& list : lists) {
    listing.add(list.second, [&](const CsvRecord& row) {
      const std::string source = name_in(row["video_id"], "video_id", row.place);
      const fs::path path =
          finder.find(fmt::format("{}/videos/{}.MP4", source.substr(0, source.find('_')), source), row.place);
      const std::pair action = action_in(row);
      const int part = target == "verb" ? action.first : action.second;
      return Video{
          .id = name_in(row["narration_id"], "narration_id", row.place),
          .path = path,
          .segment = has_video_extension(path.native()) ? timed_segment(row) : numbered_segment(row, rate),
          .label = target == "action" ? actions.at(action) : part,
          .split = list.first,
          .group = source};
    });
  }
  const Names& parts = target == "verb" ? verbs : nouns;
  return listing.finish({.source = folder,
                         .classes = target == "action" ? action_names : parts,
                         .benchmark = "epic100_" + target,
                         .frame_rate = epic_frame_rate});
}

}  // namespace

DatasetFormat epic100_format() {
  return format_of<Epic100Options>("epic100", read_epic100_dataset,
                                   "EPIC-KITCHENS-100, whose validation split is scored as `test`.");
}

}  // namespace reelmark::data
