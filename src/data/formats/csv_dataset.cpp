#include <cmath>
#include <set>

#include "data/class_folders.hpp"
#include "data/formats/builtin.hpp"
#include "data/own_lists.hpp"
#include "data/tree_memo.hpp"

namespace reelmark::data {
namespace {

struct CsvOptions {
  Options options;
  DatasetPaths paths{options,
                     "One or more lists in CSV, in JSON lines, or with lines such as `video.mp4 3`. A "
                     "folder stands for its Hugging Face metadata files.",
                     "The folder that the lists' paths are relative to. By default it is each list's own "
                     "folder."};
  Setting columns = read_columns_option(options);
  OwnOptions own{options};
};

struct OwnList {
  fs::path file;
  Split split = Split::test;  // Of rows that do not say.
  fs::path videos;
  std::string id_prefix;
  std::vector<CsvRecord> rows;
};

std::vector<fs::path> list_files_of(const Setting& annotations) {
  std::vector<fs::path> files;
  for (const Setting& item : annotations.items()) {
    const fs::path path = item.path();
    const std::vector<fs::path> found = is_directory(path) ? metadata_files_in(path) : std::vector{path};
    if (found.empty())
      item.reject(fmt::format("{} is a folder without a metadata.csv; name the list itself", path.string()));
    files.insert(files.end(), found.begin(), found.end());
  }
  if (files.empty()) annotations.reject("names no list");
  return files;
}

bool states_splits(const OwnList& list) { return list.rows.empty() || list.rows[0].columns->column("split"); }

// Each of several lists is one split.
void name_splits(std::vector<OwnList>& lists, const Setting& annotations) {
  for (OwnList& list : lists) {
    if (states_splits(list)) continue;
    std::optional<Split> split = split_named_in(list.file);
    if (!split) split = split_of_folder(list.file.parent_path().filename());
    if (!split)
      annotations.reject(fmt::format(
          "{} has no 'split' column, and its name is not one of train, val and test", list.file.string()));
    list.split = *split;
  }
}

// Toolboxes score their list `val` where they have no list `test`.
void score_the_last_split(std::vector<OwnList>& lists) {
  if (std::ranges::count(lists, Split::test, &OwnList::split) > 0) return;
  for (OwnList& list : lists) {
    if (list.split == Split::val) list.split = Split::test;
  }
}

std::vector<OwnList> read_own_lists(const CsvOptions& given, Names& problems) {
  const std::vector<fs::path> files = list_files_of(given.paths.annotations());
  std::vector<OwnList> lists;
  std::set<fs::path> folders;
  for (const fs::path& file : files) {
    const fs::path videos = given.paths.videos_folder(file.parent_path());
    lists.push_back(
        {.file = file, .videos = videos, .rows = read_own_list(file, videos, given.columns, problems)});
    folders.insert(videos);
  }
  if (lists.size() > 1) name_splits(lists, given.paths.annotations());
  if (lists.size() > 1 && given.own.scored_split == nullptr) score_the_last_split(lists);
  // Each folder may have a 0001.mp4.
  if (folders.size() > 1) {
    for (OwnList& list : lists) list.id_prefix = list.videos.filename().string() + '/';
  }
  return lists;
}

std::vector<Line> labels_in(const std::vector<OwnList>& lists) {
  std::vector<Line> labels;
  for (const OwnList& list : lists) {
    for (const CsvRecord& row : list.rows) labels.push_back({.place = row.place, .text = row["label"]});
  }
  return labels;
}

Segment segment_in(const std::string& start, const std::string& end, const std::string& place) {
  Segment segment;
  if (!start.empty()) segment.start = seconds_in(start, "start", place);
  if (!end.empty()) segment.end = seconds_in(end, "end", place);
  if (segment.end <= segment.start) fail<InputError>("{}: end ({}) is not after start", place, end);
  return segment;
}

std::string default_id(const std::string& path, const Segment& segment) {
  if (segment.whole()) return path;
  return fmt::format("{}#{}-{}", path, segment.start,
                     std::isinf(segment.end) ? "" : fmt::to_string(segment.end));
}

// macOS writes the accents of a file's name apart from their letters, and other systems do not.
fs::path in_either_form(const fs::path& folder, const std::string& path) {
  if (composed(path) == decomposed(path)) return folder / path;
  for (const std::string& form : {path, composed(path), decomposed(path)}) {
    if (exists_in_tree(folder / form)) return folder / form;
  }
  return folder / path;
}

// Hugging Face takes the splits from the folders, if one metadata file lies above them all.
void split_by_folders(Dataset& dataset, const fs::path& root) {
  std::vector<Split> splits;
  for (const Video& video : dataset.videos) {
    std::optional<Split> split;
    for (const fs::path& folder : video.path.lexically_relative(root).parent_path()) {
      if (!split) split = split_of_folder(folder);
    }
    if (!split) return;
    splits.push_back(*split);
  }
  if (std::set(splits.begin(), splits.end()).size() < 2) return;
  for (std::size_t i = 0; i < splits.size(); ++i) dataset.videos[i].split = splits[i];
}

// Beside stated splits, a column `group` may mean anything, such as an age group.
void ask_about_shared_groups(const Dataset& dataset, const Setting& columns) {
  std::map<std::string, Split> splits;
  for (const Video& video : dataset.videos) {
    if (video.group.empty() || splits.try_emplace(video.group, video.split).first->second == video.split)
      continue;
    fail<InputError>(
        R"({}: the group '{}' is in two splits. If it is a recording, keep its clips in one split, and if not, set {}.group = false)",
        dataset.source.string(), video.group, columns.key);
  }
}

}  // namespace

Dataset read_csv_dataset(const Setting& settings) {
  const CsvOptions given{Options(settings)};
  Listing listing;
  const std::vector<OwnList> lists = read_own_lists(given, listing.problems());
  const OwnLabels labels(labels_in(lists), given.own);
  for (const OwnList& list : lists) {
    listing.add(list.rows, [&](const CsvRecord& row) {
      const std::string path = listed_path(row["path"]);
      if (path.empty()) fail<InputError>("{}: the path is empty", row.place);
      const Split split = states_splits(list) ? split_in(row["split"], "split", row.place) : list.split;
      const Segment segment = segment_in(row["start"], row["end"], row.place);
      const std::string id = row["id"];
      return Video{.id = id.empty() ? default_id(list.id_prefix + path, segment) : id,
                   .path = in_either_form(list.videos, path),
                   .segment = segment,
                   .label = labels.number(row["label"]),
                   .split = split,
                   .group = row["group"]};
    });
  }
  Dataset dataset = listing.finish({.source = lists.back().file, .classes = labels.classes()});
  const bool is_lone_metadata = lists.size() == 1 && lists[0].file.stem() == "metadata";
  if (is_lone_metadata && !states_splits(lists[0]) && given.columns.find("split") == nullptr)
    split_by_folders(dataset, lists[0].videos);
  if (given.columns.find("group") == nullptr) ask_about_shared_groups(dataset, given.columns);
  return with_groups_and_splits(std::move(dataset), given.own);
}

DatasetFormat csv_format() {
  return format_of<CsvOptions>("csv", read_csv_dataset, "Your own lists of videos and labels.");
}

}  // namespace reelmark::data
