#include <boost/algorithm/string/split.hpp>
#include <set>
#include <sstream>

#include "data/benchmarks.hpp"
#include "data/fields.hpp"
#include "data/formats/builtin.hpp"
#include "data/frame_lists.hpp"
#include "data/listing.hpp"
#include "data/video_finder.hpp"

namespace reelmark::data {
namespace {

struct CharadesOptions {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds `Charades_v1_train.csv` and `Charades_v1_test.csv`, or "
                     "SlowFast's `frame_lists`."};
};

constexpr double charades_frame_rate = 24;

int label_in(const std::string& code, const std::string& place) {
  const auto label =
      lower_case(code).starts_with('c') ? parse_number<std::size_t>(code.substr(1)) : std::nullopt;
  if (!label || *label >= charades_classes) {
    fail<InputError>("{}: the class is '{}'; expected c000 to c{}", place, code, charades_classes - 1);
  }
  return static_cast<int>(*label);
}

// "c008 Opening a door".
Names read_charades_classes(const DatasetPaths& paths, Listing& listing) {
  Names classes;
  while (classes.size() < charades_classes) classes.push_back(fmt::format("c{:03}", classes.size()));
  if (const std::optional<fs::path> file = paths.find_list({"Charades_v1_classes.txt"})) {
    listing.read(placed_lines(*file), [&](const Line& line) {
      const auto& [place, text] = line;
      classes[label_in(text.substr(0, text.find_first_of(" \t")), place)] = text;
    });
  }
  return classes;
}

// "c008 1.20 6.50;c097 5.00 13.00".
std::vector<Action> actions_in(const CsvRecord& row) {
  Names parts;
  boost::split(parts, row["actions"], [](char letter) { return letter == ';'; });
  std::vector<Action> actions;
  for (const std::string& part : parts) {
    std::istringstream stream(part);
    const Names words(std::istream_iterator<std::string>(stream), {});
    if (words.empty()) continue;
    if (words.size() != 3) {
      fail<InputError>("{}: expected an action such as 'c008 1.20 6.50'; found '{}'", row.place, part);
    }
    const double start = seconds_in(words[1], "an action's start", row.place);
    const double end = seconds_in(words[2], "an action's end", row.place);
    // An action that ends before it starts still labels its video, as the publisher's evaluator has it.
    actions.push_back(
        {.label = label_in(words[0], row.place), .when = {.start = start, .end = std::max(start, end)}});
  }
  return actions;
}

}  // namespace

std::vector<Video> read_charades_list(const fs::path& file) {
  std::vector<Video> videos;
  std::set<std::string> ids;
  for (const CsvRecord& row : read_csv_records(file, {"id", "actions"})) {
    videos.push_back({.id = name_in(row["id"], "id", row.place), .actions = actions_in(row)});
    if (!ids.insert(row["id"]).second) fail<InputError>("{}: {} appears twice", row.place, row["id"]);
  }
  return videos;
}

Dataset read_charades_dataset(const Setting& settings) {
  const CharadesOptions given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const fs::path folder = paths.folder();
  const double rate = read_frame_rate(given.options).value_or(charades_frame_rate);
  const VideoFinder finder(paths.videos_folder());

  Listing listing;
  for (const SplitList& list :
       paths.split_lists({"Charades_v1_train.csv", "train.csv", "frame_lists/train.csv"},
                         {"Charades_v1_test.csv", "val.csv", "frame_lists/val.csv"})) {
    if (list.file.filename().string().starts_with("Charades")) {
      listing.add(read_csv_records(list.file, {"id", "actions"}, listing.problems()),
                  [&](const CsvRecord& row) {
                    const std::string id = name_in(row["id"], "id", row.place);
                    return Video{.id = id,
                                 .path = finder.find(id + ".mp4", row.place),
                                 .split = list.split,
                                 .actions = actions_in(row)};
                  });
    } else {
      listing.add(read_frame_list(list.file, charades_classes, rate, listing.problems()),
                  [&](const FramedVideo& row) {
                    return Video{.id = row.name,
                                 .path = finder.find(row.name, row.place),
                                 .split = list.split,
                                 .actions = row.actions};
                  });
    }
  }
  return listing.finish({.source = folder,
                         .classes = read_charades_classes(paths, listing),
                         .benchmark = "charades",
                         .multi_label = true,
                         .frame_rate = charades_frame_rate});
}

DatasetFormat charades_format() {
  return format_of<CharadesOptions>("charades", read_charades_dataset,
                                    "Charades, in which a video has several labels.");
}

}  // namespace reelmark::data
