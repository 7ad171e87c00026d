#include <fmt/ranges.h>

#include "data/class_names.hpp"
#include "data/fields.hpp"
#include "data/list_files.hpp"
#include "data/listing.hpp"
#include "data/benchmarks.hpp"
#include "data/video_finder.hpp"

namespace reelmark {
namespace {

Names read_vocabulary(const fs::path& file) {
  Names classes;
  for (const JsonRecord& dive : read_records(file)) {
    try {
      Names parts;
      for (const JsonView& part : dive.fields.items()) parts.emplace_back(part.text());
      classes.push_back(fmt::to_string(fmt::join(parts, " ")));
    } catch (const InputError&) {
      fail<InputError>(R"({}: expected a dive's parts, such as ["Back", "15som", "05Twis", "FREE"])",
                       dive.place);
    }
  }
  return classes;
}

}  // namespace

Dataset read_diving48_dataset(const Setting& settings) {
  const fs::path folder = annotations_folder(settings);
  const std::optional<fs::path> vocabulary = find_list(settings, {"Diving48_vocab.json"});
  const Names classes = vocabulary ? read_vocabulary(*vocabulary) : numbered_classes(48);
  const VideoFinder finder(videos_folder(settings, folder));

  Listing listing;
  for (const SplitList& list : split_lists(settings, {"Diving48_V2_train.json"}, {"Diving48_V2_test.json"})) {
    listing.add(read_records(list.file), [&](const JsonRecord& record) {
      const std::string& place = record.place;
      const std::string name = name_in(record["vid_name"], "vid_name", place);
      return Video{.id = name,
                   .path = finder.find(name + ".mp4", place),
                   .label = number_in(record["label"], classes.size(), "label", place),
                   .split = list.split,
                   .group = name.substr(0, name.rfind('_'))};  // Clips are <source>_<number>.
    });
  }
  return listing.finish({.source = folder, .classes = classes, .benchmark = "diving48"});
}

}  // namespace reelmark
