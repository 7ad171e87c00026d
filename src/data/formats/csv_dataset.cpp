#include <cmath>
#include <set>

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
  LabelSpellings spellings{options};
  const Setting* unlabelled = options.declare(
      {.key = "unlabelled",
       .help = "The labels that mean that a video has none, such as `\"-1\"`. With `false`, a label such as"
               " `-1` or `NaN` is a class.",
       .values = "A label, a list of labels, or `false`",
       .is_list = true,
       .fallback_text = "Such a label is an error"});
};

struct OwnList {
  fs::path file;
  Split split = Split::test;  // Of rows that do not say.
  fs::path videos;
  std::string id_prefix;
  std::vector<CsvRecord> rows;
};

// A folder stands for Hugging Face's metadata files, in it or else in its folders.
std::vector<fs::path> list_files_of(const Setting& annotations) {
  std::vector<fs::path> files;
  const auto add_metadata = [&](const fs::path& folder) {
    for (const char* name : {"metadata.csv", "metadata.jsonl"}) {
      if (std::error_code ignored; fs::exists(folder / name, ignored)) files.push_back(folder / name);
    }
  };
  for (const Setting& item : annotations.items()) {
    const fs::path path = item.path();
    if (!is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const std::size_t before = files.size();
    add_metadata(path);
    if (files.size() > before) continue;
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(path), {})) add_metadata(folder);
    if (files.size() == before)
      item.reject(fmt::format("{} is a folder without a metadata.csv; name the list itself", path.string()));
  }
  if (files.empty()) annotations.reject("names no list");
  return files;
}

bool states_splits(const OwnList& list) { return list.rows.empty() || list.rows[0].columns->column("split"); }

// Each of several lists is one split. Toolboxes score their list `val` where they have no list `test`.
void name_splits(std::vector<OwnList>& lists, const Setting& annotations) {
  for (OwnList& list : lists) {
    if (states_splits(list)) continue;
    const std::optional<Split> split = split_named_in(list.file);
    if (!split)
      annotations.reject(fmt::format(
          "{} has no 'split' column, and its name is not one of train, val and test", list.file.string()));
    list.split = *split;
  }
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
  // Each folder may have a 0001.mp4.
  if (folders.size() > 1) {
    for (OwnList& list : lists) list.id_prefix = list.videos.filename().string() + '/';
  }
  return lists;
}

// The classes of the lists' labels, sorted with numbers by value.
class OwnLabels {
 public:
  OwnLabels(const std::vector<OwnList>& lists, const CsvOptions& given) {
    LabelSpellings spellings = given.spellings;
    const Setting* blanks = given.unlabelled;
    numbers_[""] = unlabelled;
    if (blanks != nullptr && blanks->value != false) {
      for (const Setting& blank : blanks->items()) numbers_[to_plain_text(blank.value)] = unlabelled;
    }

    std::map<std::string, Names, decltype(&natural_less)> written(&natural_less);
    for (const OwnList& list : lists) {
      for (const CsvRecord& row : list.rows) {
        const std::string label = row["label"];
        if (!numbers_.emplace(label, 0).second) continue;
        if (blanks == nullptr) refuse_placeholder(label, row.place);
        written[spellings.settle(label, row.place)].push_back(label);
      }
    }
    for (const auto& [name, labels] : written) {
      for (const std::string& label : labels) numbers_[label] = static_cast<int>(classes_.size());
      classes_.push_back(name);
    }
  }

  int number(const std::string& label) const { return numbers_.at(label); }
  const Names& classes() const { return classes_; }

 private:
  // What NumPy, pandas, R, spreadsheets and databases write for a missing value.
  static void refuse_placeholder(const std::string& label, const std::string& place) {
    static const Names placeholders = {"-1", "nan", "<na>", "na", "n/a", "#n/a", "null"};
    if (std::ranges::count(placeholders, likeness_of(label)) == 0) return;
    fail<InputError>(
        R"({0}: does '{1}' mean no label? If so, set the dataset's unlabelled = "{1}", and if it is a class, unlabelled = false)",
        place, label);
  }

  std::unordered_map<std::string, int> numbers_;
  Names classes_;
};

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

}  // namespace

Dataset read_csv_dataset(const Setting& settings) {
  const CsvOptions given{Options(settings)};
  Listing listing;
  const std::vector<OwnList> lists = read_own_lists(given, listing.problems());
  const OwnLabels labels(lists, given);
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
                   .split = split};
    });
  }
  return listing.finish({.source = lists.back().file, .classes = labels.classes()});
}

DatasetFormat csv_format() {
  return format_of<CsvOptions>("csv", read_csv_dataset, "Your own lists of videos and labels.");
}

}  // namespace reelmark::data
