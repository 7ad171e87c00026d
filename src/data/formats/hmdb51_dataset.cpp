#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Hmdb51Options {
  Options options;
  DatasetPaths paths{options, "The folder that holds a list `CLASS_test_splitN.txt` for each class."};
  int fold = options.integer("fold", 1, {1, 3}, "Which of the three published splits to use.");
};

std::map<std::string, fs::path> lists_by_class(const DatasetPaths& paths, int fold) {
  const fs::path folder = paths.folder();
  const std::string ending = fmt::format("_test_split{}.txt", fold);
  std::map<std::string, fs::path> lists;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename().string();
    if (lower_case(name).ends_with(ending) && !name.starts_with('.')) {
      lists.emplace(name.substr(0, name.size() - ending.size()), file);
    }
  }
  if (lists.empty())
    paths.annotations().reject(fmt::format("{} has no list such as walk{}", folder.string(), ending));
  return lists;
}

// A clip is named <source>_<class>_<tags>. The publisher keeps a source in one split only within each class,
// so the group includes the class.
std::string source_video_of(const std::string& clip, const std::string& action) {
  const std::size_t end = clip.rfind('_' + action + '_');
  return end == std::string::npos ? "" : action + '/' + clip.substr(0, end);
}

Dataset read_hmdb51_dataset(const Setting& settings) {
  const Hmdb51Options given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const fs::path folder = paths.folder();
  const std::map<std::string, fs::path> lists = lists_by_class(paths, given.fold);
  Names classes;
  for (const auto& [action, file] : lists) classes.push_back(action);
  const ClassNumbers numbers(classes, folder.string());
  const VideoFinder finder(paths.videos_folder());

  Listing listing;
  for (const std::string& action : classes) {
    listing.add(placed_lines(lists.at(action)), [&](const Line& line) -> std::optional<Video> {
      std::string clip = line.text;
      const std::optional<int> use = take_last_number(clip);
      if (!use || *use < 0 || *use > 2 || clip.empty())
        fail<InputError>("{}: expected a clip and 1 (train), 2 (test) or 0 (unused); found '{}'", line.place,
                         line.text);
      if (use == 0) return std::nullopt;
      const std::string path = action + '/' + clip;
      return Video{.id = path,
                   .path = finder.find_in_class(path, numbers, line.place),
                   .label = numbers.at(action, line.place),
                   .split = use == 1 ? Split::train : Split::test,
                   .group = source_video_of(clip, action)};
    });
  }
  return listing.finish({.source = folder, .classes = classes, .benchmark = "hmdb51", .fold = given.fold});
}

}  // namespace

DatasetFormat hmdb51_format() {
  return format_of<Hmdb51Options>("hmdb51", read_hmdb51_dataset, "HMDB-51, from its published lists.");
}

}  // namespace reelmark::data
