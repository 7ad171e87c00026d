#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Ucf101Options {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds `classInd.txt`, `trainlist0N.txt` and `testlist0N.txt`."};
  int fold = options.integer("fold", 1, {1, 3}, "Which of the three published splits to use.");
};

}  // namespace

Dataset read_ucf101_dataset(const Setting& settings) {
  const Ucf101Options given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const fs::path folder = paths.folder();
  const Names classes = read_class_index(paths.require_list({"classInd.txt"}));
  const ClassNumbers numbers(classes, "classInd.txt");
  const VideoFinder finder(paths.videos_folder());

  Listing listing;
  for (const SplitList& list : paths.numbered_lists(given.fold)) {
    listing.add(placed_lines(list.file), [&](const Line& line) {
      // The test list has no numbers, so the folder gives the class in both.
      const std::string path = class_path_in(line);
      return Video{.id = path,
                   .path = finder.find_in_class(path, numbers, line.place),
                   .label = numbers.at(path.substr(0, path.find('/')), line.place),
                   .split = list.split,
                   .group = ucf_group(path)};
    });
  }
  return listing.finish({.source = folder, .classes = classes, .benchmark = "ucf101", .fold = given.fold});
}

DatasetFormat ucf101_format() {
  return format_of<Ucf101Options>("ucf101", read_ucf101_dataset, "UCF-101, from its published lists.");
}

}  // namespace reelmark::data
