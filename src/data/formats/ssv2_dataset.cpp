#include <future>
#include <set>

#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Ssv2Options {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds `labels.json`, `train.json` and `validation.json`, with or "
                     "without the prefix `something-something-v2-`."};
};

// The publisher has shipped the files with and without the prefix.
Names names_for(const std::string& part) {
  return {"something-something-v2-" + part + ".json", part + ".json"};
}

std::string without_brackets(std::string text) {
  std::erase_if(text, [](char letter) { return letter == '[' || letter == ']'; });
  return text;
}

Names read_ssv2_classes(const fs::path& file) {
  constexpr std::size_t published_classes = 174;
  const auto parsed = std::make_shared<const JsonFile>(file);
  const JsonRecord labels{.place = file.string(), .fields = parsed->root(), .file = parsed};
  if (!labels.fields.is_object() || labels.fields.members().empty())
    fail<InputError>("{}: expected a JSON object with a number for each template", file.string());
  Names classes;
  std::set<int> taken;
  for (const auto& entry : labels.fields.members()) {
    const std::string name(entry.first);
    const int label = number_in(labels[name], published_classes, '\'' + name + '\'', labels.place);
    if (!taken.insert(label).second)
      fail<InputError>("{}: '{}' and '{}' are both class {}", file.string(), classes[label], name, label);
    name_class(classes, label, without_brackets(name));
  }
  return classes;
}

Dataset read_ssv2_dataset(const Setting& settings) {
  const DatasetPaths paths = Ssv2Options{Options(settings)}.paths;
  const fs::path folder = paths.folder();
  const fs::path labels = paths.require_list(names_for("labels"));
  const Names classes = read_ssv2_classes(labels);
  const ClassNumbers numbers(classes, labels.filename().string());
  // Listing 220,000 files takes about as long as parsing their records.
  const auto list_videos = [videos = paths.videos_folder()] { return VideoFinder(videos); };
  const std::shared_future finder = std::async(std::launch::async, list_videos).share();

  Listing listing;
  std::vector<std::pair<Split, std::future<std::vector<JsonRecord>>>> lists;
  for (const SplitList& list : paths.split_lists(names_for("train"), names_for("validation")))
    lists.emplace_back(list.split, std::async(std::launch::async, read_records, list.file));
  for (auto& list : lists) {
    listing.add(list.second.get(), [&](const JsonRecord& record) {
      const std::string& place = record.place;
      const std::string id = name_in(record["id"], "id", place);
      return Video{.id = id,
                   .path = finder.get().find(id + ".webm", place),
                   .label = numbers.at(without_brackets(record["template"]), place),
                   .split = list.first};
    });
  }
  return listing.finish({.source = folder, .classes = classes, .benchmark = "ssv2", .frame_rate = 12});
}

}  // namespace

DatasetFormat ssv2_format() {
  return format_of<Ssv2Options>("ssv2", read_ssv2_dataset,
                                "Something-Something v2, whose validation split is scored as `test`.");
}

}  // namespace reelmark::data
