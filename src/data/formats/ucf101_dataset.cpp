#include "data/class_names.hpp"
#include "data/fields.hpp"
#include "data/list_files.hpp"
#include "data/listing.hpp"
#include "data/video_finder.hpp"
#include "data/video_names.hpp"

namespace reelmark {

Dataset read_ucf101_dataset(const Setting& settings) {
  const fs::path lists = annotations_folder(settings);
  const auto fold = static_cast<int>(settings.integer_or("fold", 1, 1, 3));
  const Names classes = read_class_index(require_list(settings, {"classInd.txt"}));
  const ClassNumbers numbers(classes, "classInd.txt");
  const VideoFinder finder(videos_folder(settings, lists));

  Listing listing;
  for (const SplitList& list : numbered_lists(settings, fold)) {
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
  return listing.finish({.source = lists, .classes = classes, .benchmark = "ucf101", .fold = fold});
}

}  // namespace reelmark
