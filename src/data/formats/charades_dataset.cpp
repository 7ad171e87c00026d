#include <boost/algorithm/string/split.hpp>
#include <set>
#include <sstream>

#include "data/charades.hpp"
#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct FramedVideo {
  std::string place;  // Of its first frame.
  std::string name;
  std::vector<Action> actions;  // One for each run of frames with a label.
};

std::string_view take_word(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(word.size());
  return word;
}

struct Frame {
  std::string_view video;
  int number = 0;
  std::vector<int> labels;
};

std::optional<Frame> parse_frame(std::string_view line) {
  constexpr std::string_view gaps = " \t";
  Frame frame{.video = take_word(line, gaps)};
  take_word(line, gaps);
  const std::optional<int> number = parse_number<int>(take_word(line, gaps));
  if (!number || *number < 0 || take_word(line, gaps).empty()) return std::nullopt;
  frame.number = *number;
  for (std::string_view word; !(word = take_word(line, " \t\",")).empty();) {
    const std::optional<int> label = parse_number<int>(word);
    if (!label || *label < 0 || std::cmp_greater_equal(*label, charades_classes)) return std::nullopt;
    frame.labels.push_back(*label);
  }
  return frame;
}

void add_frame(std::vector<Action>& actions, const Frame& frame, double rate) {
  const Segment shown{.start = frame.number / rate, .end = (frame.number + 1.0) / rate};
  for (const int label : frame.labels) {
    const auto running = std::ranges::find_if(actions, [&](const Action& action) {
      return action.label == label && action.when.end >= shown.start;
    });
    if (running == actions.end()) {
      actions.push_back({.label = label, .when = shown});
    } else {
      running->when.end = shown.end;
    }
  }
}

// SlowFast's list of frames: `name video_number frame_number path "8,97"`, in order. A bad line is passed
// over and added to `problems`. There are seven million lines, so none gets a string of its own.
std::vector<FramedVideo> read_frame_list(const fs::path& file, double rate, Names& problems) {
  const std::string text = read_text(file);
  std::vector<FramedVideo> videos;
  std::size_t number = 0;
  int previous = 0;
  const auto place = [&] { return fmt::format("{}:{}", file.string(), number); };
  for (const std::string_view line : lines_of(text)) {
    ++number;
    const std::optional<Frame> frame = parse_frame(line);
    if (!frame) {
      if (trimmed(line).empty() || lower_case(trimmed(line)).starts_with("original_vid")) continue;
      problems.push_back(fmt::format(
          "{}: expected a video, its number, a frame's number, its path and classes from 0 to {}; found '{}'",
          place(), charades_classes - 1, line));
      continue;
    }
    if (videos.empty() || videos.back().name != frame->video) {
      videos.push_back({.place = place(), .name = std::string(frame->video)});
    } else if (frame->number <= previous) {
      problems.push_back(fmt::format("{}: frame {} comes after frame {}", place(), frame->number, previous));
      continue;
    }
    previous = frame->number;
    add_frame(videos.back().actions, *frame, rate);
  }
  return videos;
}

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
  if (!label || *label >= charades_classes)
    fail<InputError>("{}: the class is '{}'; expected c000 to c{}", place, code, charades_classes - 1);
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
    if (words.size() != 3)
      fail<InputError>("{}: expected an action such as 'c008 1.20 6.50'; found '{}'", row.place, part);
    const double start = seconds_in(words[1], "an action's start", row.place);
    const double end = seconds_in(words[2], "an action's end", row.place);
    // An action that ends before it starts still labels its video, as the publisher's evaluator has it.
    actions.push_back(
        {.label = label_in(words[0], row.place), .when = {.start = start, .end = std::max(start, end)}});
  }
  return actions;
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
    const auto from_table = [&](const CsvRecord& row) -> Video {
      const std::string id = name_in(row["id"], "id", row.place);
      const fs::path path = finder.find(id + ".mp4", row.place);
      return {.id = id, .path = path, .split = list.split, .actions = actions_in(row)};
    };
    const auto from_frames = [&](const FramedVideo& row) -> Video {
      const fs::path path = finder.find(row.name, row.place);
      return {.id = row.name, .path = path, .split = list.split, .actions = row.actions};
    };
    if (list.file.filename().string().starts_with("Charades")) {
      listing.add(read_csv_records(list.file, {"id", "actions"}, listing.problems()), from_table);
    } else {
      listing.add(read_frame_list(list.file, rate, listing.problems()), from_frames);
    }
  }
  return listing.finish({.source = folder,
                         .classes = read_charades_classes(paths, listing),
                         .benchmark = "charades",
                         .multi_label = true,
                         .frame_rate = charades_frame_rate});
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

DatasetFormat charades_format() {
  return format_of<CharadesOptions>("charades", read_charades_dataset,
                                    "Charades, in which a video has several labels.");
}

}  // namespace reelmark::data
