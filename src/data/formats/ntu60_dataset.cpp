#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Ntu60Options {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds `trainlist01.txt` and `testlist01.txt`. Without it, the videos'"
                     " names give the cross-subject split."};
};

constexpr int actions = 60;

Names action_codes() {
  Names codes;
  for (int action = 1; action <= actions; ++action) codes.push_back(fmt::format("A{:03}", action));
  return codes;
}

bool is_in_ntu60(const NtuName& name) { return name.action >= 1 && name.action <= actions; }

Split split_of(int subject) {
  constexpr std::array training = {1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38};
  return std::ranges::binary_search(training, subject) ? Split::train : Split::test;
}

Video video_of(const Line& line, const std::string& path, const VideoFinder& finder) {
  const std::optional<NtuName> name = parse_ntu_name(path);
  if (!name || !is_in_ntu60(*name))
    fail<InputError>("{}: expected a name such as S001C002P003R001A007_rgb.avi, up to A060; found '{}'",
                     line.place, line.text);
  return {.id = std::string(video_stem(path)),
          .path = finder.find(path, line.place),
          .label = name->action - 1,
          .split = split_of(name->subject),
          .group = name->group()};
}

Dataset read_file_names(const DatasetPaths& paths) {
  const Setting& videos = paths.videos();
  const fs::path folder = paths.videos_folder({});
  const VideoFinder finder(folder);
  // The folder may hold NTU-120's further actions, and depth or infrared recordings.
  std::vector<Line> found;
  for (const std::string& id : finder.ids()) {
    const std::optional<NtuName> name = parse_ntu_name(id);
    if (name && is_in_ntu60(*name) && lower_case(id).ends_with("_rgb")) {
      found.push_back({.place = folder.string(), .text = id + ".avi"});
    }
  }
  if (found.empty())
    videos.reject(fmt::format("{} has no video named like S001C002P003R001A007_rgb.avi", folder.string()));
  Listing listing;
  listing.add(found, [&](const Line& line) { return video_of(line, line.text, finder); });
  return listing.finish({.source = folder, .classes = action_codes(), .benchmark = "ntu60"});
}

Dataset read_lists(const DatasetPaths& paths) {
  const fs::path folder = paths.folder();
  const VideoFinder finder(paths.videos_folder());
  const std::optional<fs::path> index = paths.find_list({"classInd.txt"});
  const Names classes = index ? read_class_index(*index) : action_codes();
  const ClassNumbers numbers(classes, "classInd.txt");

  Listing listing;
  for (const SplitList& list : paths.numbered_lists(1)) {
    listing.add(placed_lines(list.file), [&](const Line& line) {
      const std::string path = class_path_in(line);
      const std::string action = path.substr(0, path.find('/'));
      Video video = video_of(line, path, finder);
      video.split = list.split;
      if (index && numbers.at(action, line.place) != video.label)
        fail<InputError>("{}: the name says action {}, which is not '{}' in classInd.txt", line.place,
                         video.label + 1, action);
      return video;
    });
  }
  return listing.finish({.source = folder, .classes = classes, .benchmark = "ntu60"});
}

Dataset read_ntu60_dataset(const Setting& settings) {
  const DatasetPaths paths = Ntu60Options{Options(settings)}.paths;
  return paths.has_annotations() ? read_lists(paths) : read_file_names(paths);
}

}  // namespace

DatasetFormat ntu60_format() {
  return format_of<Ntu60Options>("ntu60", read_ntu60_dataset, "NTU RGB+D 60, in its cross-subject split.");
}

}  // namespace reelmark::data
