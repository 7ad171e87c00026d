#include <algorithm>
#include <array>

#include "data/class_names.hpp"
#include "data/fields.hpp"
#include "data/list_files.hpp"
#include "data/listing.hpp"
#include "data/benchmarks.hpp"
#include "data/video_finder.hpp"
#include "data/video_names.hpp"

namespace reelmark {
namespace {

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
  if (!name || !is_in_ntu60(*name)) {
    fail<InputError>("{}: expected a name such as S001C002P003R001A007_rgb.avi, up to A060; found '{}'",
                     line.place, line.text);
  }
  return {.id = std::string(video_stem(path)),
          .path = finder.find(path, line.place),
          .label = name->action - 1,
          .split = split_of(name->subject),
          .group = name->group()};
}

Dataset read_file_names(const Setting& settings) {
  const fs::path folder = videos_folder(settings, settings.at("videos").path());
  const VideoFinder finder(folder);
  // The folder may hold NTU-120's further actions, and depth or infrared recordings.
  std::vector<Line> found;
  for (const std::string& id : finder.ids()) {
    const std::optional<NtuName> name = parse_ntu_name(id);
    if (name && is_in_ntu60(*name) && lower_case(id).ends_with("_rgb")) {
      found.push_back({.place = folder.string(), .text = id + ".avi"});
    }
  }
  if (found.empty()) {
    settings.at("videos").reject(
        fmt::format("{} has no video named like S001C002P003R001A007_rgb.avi", folder.string()));
  }
  Listing listing;
  listing.add(found, [&](const Line& line) { return video_of(line, line.text, finder); });
  return listing.finish({.source = folder, .classes = action_codes(), .benchmark = "ntu60"});
}

Dataset read_lists(const Setting& settings) {
  const fs::path folder = annotations_folder(settings);
  const VideoFinder finder(videos_folder(settings, folder));
  const std::optional<fs::path> index = find_list(settings, {"classInd.txt"});
  const Names classes = index ? read_class_index(*index) : action_codes();
  const ClassNumbers numbers(classes, "classInd.txt");

  Listing listing;
  for (const SplitList& list : numbered_lists(settings, 1)) {
    listing.add(placed_lines(list.file), [&](const Line& line) {
      const std::string path = class_path_in(line);
      const std::string action = path.substr(0, path.find('/'));
      Video video = video_of(line, path, finder);
      video.split = list.split;
      if (index && numbers.at(action, line.place) != video.label) {
        fail<InputError>("{}: the name says action {}, which is not '{}' in classInd.txt", line.place,
                         video.label + 1, action);
      }
      return video;
    });
  }
  return listing.finish({.source = folder, .classes = classes, .benchmark = "ntu60"});
}

}  // namespace

Dataset read_ntu60_dataset(const Setting& settings) {
  return settings.find("annotations") != nullptr ? read_lists(settings) : read_file_names(settings);
}

}  // namespace reelmark
