#include <fmt/ranges.h>

#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Diving48Options {
  Options options;
  DatasetPaths paths{options, "The folder that holds `Diving48_V2_train.json` and `Diving48_V2_test.json`."};
};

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

Dataset read_diving48_dataset(const Setting& settings) {
  const DatasetPaths paths = Diving48Options{Options(settings)}.paths;
  const fs::path folder = paths.folder();
  const std::optional<fs::path> vocabulary = paths.find_list({"Diving48_vocab.json"});
  const Names classes = vocabulary ? read_vocabulary(*vocabulary) : numbered_classes(48);
  const VideoFinder finder(paths.videos_folder());

  Listing listing;
  for (const SplitList& list : paths.split_lists({"Diving48_V2_train.json"}, {"Diving48_V2_test.json"})) {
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

}  // namespace

DatasetFormat diving48_format() {
  return format_of<Diving48Options>("diving48", read_diving48_dataset,
                                    "Diving48, with the labels of version 2.");
}

}  // namespace reelmark::data
