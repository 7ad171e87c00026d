#include "data/dataset_paths.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <set>

namespace reelmark::data {

const Setting* read_annotations_option(const Options& options, const std::string& help) {
  return options.declare({.key = "annotations", .help = help, .values = "A path", .is_list = true});
}

std::optional<double> read_frame_rate(const Options& options) {
  const double rate =
      options.with_default("The publisher's, if it has fixed one")
          .number("frame_rate", 0, {0.001, 100'000},
                  "The frames per second of videos that are folders of frames. It is needed where a segment, "
                  "a view or a task depends on time.");
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

DatasetPaths::DatasetPaths(const Options& options, const std::string& annotations_help,
                           const std::string& videos_help)
    : options_(options),
      annotations_(read_annotations_option(options, annotations_help)),
      videos_(options.declare({.key = "videos", .help = videos_help, .values = "A path"})) {}

const Setting& DatasetPaths::annotations() const { return options_.table().at("annotations"); }
const Setting& DatasetPaths::videos() const { return options_.table().at("videos"); }

std::string DatasetPaths::absence_of(const Names& names) const {
  return fmt::format("{} has no {}", folder().string(), fmt::join(names, " or "));
}

fs::path DatasetPaths::videos_folder(const fs::path& fallback) const {
  if (!has_videos()) return fallback;
  fs::path folder = videos_->path();
  if (!is_directory(folder)) videos_->reject(fmt::format("{} is not a folder", folder.string()));
  return folder;
}

fs::path DatasetPaths::folder() const {
  fs::path folder = annotations().path();
  if (!is_directory(folder))
    annotations().reject(
        fmt::format("{} is not a folder; name the one that holds the lists", folder.string()));
  return folder;
}

std::optional<fs::path> DatasetPaths::find_list(const Names& names) const {
  const fs::path folder = this->folder();
  for (const std::string& name : names) {
    if (exists(folder / name)) return folder / name;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (lower_case(entry.path().filename().string()) == lower_case(name)) return entry.path();
    }
  }
  return std::nullopt;
}

fs::path DatasetPaths::require_list(const Names& names) const {
  const std::optional<fs::path> file = find_list(names);
  if (!file) annotations().reject(absence_of(names));
  return *file;
}

std::vector<SplitList> DatasetPaths::split_lists(const Names& train, const Names& test) const {
  const SplitList tested{.file = require_list(test), .split = Split::test};
  if (const std::optional<fs::path> file = find_list(train)) {
    return {{.file = *file, .split = Split::train}, tested};
  }
  spdlog::warn("{}, so there is no training split", absence_of(train));
  return {tested};
}

std::vector<SplitList> DatasetPaths::numbered_lists(int fold) const {
  return split_lists({fmt::format("trainlist{:02}.txt", fold)}, {fmt::format("testlist{:02}.txt", fold)});
}

std::optional<Split> split_named_in(const fs::path& file) {
  for (const fs::path& name : {file.stem(), file.parent_path().filename()}) {
    std::set<Split> splits;
    for (const std::string& word : ascii_words(name.string())) {
      if (const auto split = parse_split(word.ends_with("list") ? word.substr(0, word.size() - 4) : word))
        splits.insert(*split);
    }
    if (!splits.empty()) return splits.size() == 1 ? std::optional(*splits.begin()) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace reelmark::data
