#include "data/class_folders.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <set>

#include "core/faults.hpp"
#include "core/pattern.hpp"
#include "data/tree_memo.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

constexpr std::size_t max_tree_files = 50'000'000;
constexpr const char* expected_layout =
    "expected a folder for each class, as in CLASS/video.mp4 or train/CLASS/video.mp4";

// What archivers, notebooks and file servers leave beside the user's files.
bool is_clutter(const std::string& name) {
  static const Names known = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini", "lost+found"};
  return name.starts_with('.') || std::ranges::count(known, lower_case(name)) > 0;
}

// A folder of frames is represented by its first picture, since it may have thousands.
void list_tree(const fs::path& root, const std::string& folder, std::vector<fs::path> above, Names& files) {
  stop_if_requested();
  const fs::path real = fs::canonical(root / folder / ".");
  // A link to a folder above would bring in everything again.
  const auto is_below = [&](const fs::path& other) {
    return std::ranges::mismatch(real, other).in1 == real.end();
  };
  if (std::ranges::any_of(above, is_below)) return;
  above.push_back(real);
  std::string picture;
  for (const fs::directory_entry& entry : fs::directory_iterator(real)) {
    const std::string name = entry.path().filename().string();
    if (is_clutter(name)) continue;
    if (std::error_code ignored; entry.is_directory(ignored)) {
      list_tree(root, folder + name + '/', above, files);
    } else if (!has_picture_extension(name)) {
      files.push_back(folder + name);
    } else if (picture.empty() || name < picture) {
      picture = name;
    }
  }
  if (!picture.empty()) files.push_back(folder + picture);
  if (files.size() > max_tree_files) fail<InputError>("{}: has over {} files", root.string(), max_tree_files);
}

// The published datasets use fewer containers than people's cameras do.
bool is_video_file(const std::string& name) {
  static const Names rarer = {".3gp", ".asf", ".dv",  ".flv", ".gif", ".h264", ".hevc", ".m2ts",
                              ".mts", ".mxf", ".ogv", ".ts",  ".vob", ".wmv",  ".y4m"};
  return has_video_extension(name) ||
         std::ranges::count(rarer, lower_case(fs::path(name).extension().string())) > 0;
}

std::string summary_of_files(const Names& files) {
  constexpr std::size_t max_kinds = 5;
  std::map<std::string, std::size_t> counts;
  for (const std::string& file : files) {
    const std::string extension = lower_case(fs::path(file).extension().string());
    ++counts[has_picture_extension(file) ? "picture folder" : trimmed(extension + " file")];
  }
  std::vector<std::pair<std::string, std::size_t>> kinds(counts.begin(), counts.end());
  std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) { return kind.second; });
  kinds.resize(std::min(kinds.size(), max_kinds));
  Names parts;
  for (const auto& [kind, count] : kinds) parts.push_back(counted(count, kind));
  return files.empty() ? "no files" : fmt::to_string(fmt::join(parts, ", "));
}

// One video, and the folders above it that have not yet been explained.
struct PlacedItem {
  bool is_nested() const { return folders.size() > 1; }

  std::string path;
  Names folders;
  std::optional<Split> split;
};

std::set<std::string> folders_at(std::span<const PlacedItem> items, std::size_t level) {
  std::set<std::string> names;
  for (const PlacedItem& item : items) {
    if (level < item.folders.size()) names.insert(item.folders[level]);
  }
  return names;
}

// Unpacking an archive leaves a folder around everything, and datasets have ones such as `videos`.
void drop_wrappers(std::span<PlacedItem> items) {
  while (folders_at(items, 0).size() == 1 &&
         2 * std::ranges::count_if(items, &PlacedItem::is_nested) > std::ssize(items)) {
    for (PlacedItem& item : items) {
      if (!item.folders.empty()) item.folders.erase(item.folders.begin());
    }
  }
}

// Empty unless the names are those of two splits or more.
std::map<std::string, Split> splits_of(const std::set<std::string>& names, bool hold_folders) {
  static const Pattern joined(
      "(?i)^(train|training|test|testing|val|valid|validation)(?=set|data|video|clip|split)");
  std::map<std::string, Split> splits;
  std::set<Split> distinct;
  // train_videos and val_videos differ in nothing else, unlike the classes "dog training" and "crash test".
  std::set<Names> other_words;
  bool all_begin_so = hold_folders;
  for (const std::string& name : names) {
    Names words = ascii_words(joined.replaced(name, "$1_"));
    const auto word =
        std::ranges::find_if(words, [](const std::string& own) { return split_of_folder(own).has_value(); });
    if (word == words.end()) return {};
    distinct.insert(splits[name] = *split_of_folder(*word));
    all_begin_so &= word == words.begin();
    words.erase(word);
    other_words.insert(words);
  }
  return distinct.size() > 1 && (other_words.size() == 1 || all_begin_so) ? splits
                                                                          : std::map<std::string, Split>();
}

// A class may be called "train", but then its videos are right in it.
void refuse_stray_folders(const fs::path& root, std::span<const PlacedItem> items) {
  const std::set<std::string> names = folders_at(items, 0);
  const auto is_split = [](const std::string& name) { return split_of_folder(name).has_value(); };
  const auto stray = std::ranges::find_if_not(names, is_split);
  const auto nested = std::ranges::find_if(
      items, [&](const PlacedItem& item) { return item.is_nested() && is_split(item.folders[0]); });
  if (stray == names.end() || nested == items.end()) return;
  fail<InputError>(
      "{}: found the split folder '{}' beside '{}', which is not train, val or test; expected only split "
      "folders or only class folders, so rename '{}' or move it away",
      root.string(), nested->folders[0], *stray, *stray);
}

// The split folders may stand above the class folders or within them.
void take_splits(const fs::path& root, std::vector<PlacedItem>& items) {
  for (const std::size_t level : {0, 1}) {
    const std::map<std::string, Split> splits =
        splits_of(folders_at(items, level), !folders_at(items, level + 1).empty());
    if (splits.empty()) continue;
    for (PlacedItem& item : items) {
      if (item.folders.size() <= level) {
        item.folders.clear();
        continue;
      }
      item.split = splits.at(item.folders[level]);
      item.folders.erase(item.folders.begin() + static_cast<std::ptrdiff_t>(level));
    }
    return;
  }
  refuse_stray_folders(root, items);
}

// Folders such as train/videos/CLASS have a wrapper in each split.
void drop_wrappers_by_split(std::vector<PlacedItem>& items) {
  std::ranges::stable_sort(items, {}, &PlacedItem::split);
  for (auto first = items.begin(); first != items.end();) {
    const auto last = std::ranges::upper_bound(first, items.end(), first->split, {}, &PlacedItem::split);
    drop_wrappers({first, last});
    first = last;
  }
}

// CLASS/SUBJECT and SUBJECT/CLASS look alike, if the inner names recur.
void put_classes_first(const fs::path& root, std::span<PlacedItem> items, const Setting* level) {
  if (level != nullptr) {
    if (level->integer(1, 2) == 1) return;
    for (PlacedItem& item : items) {
      if (item.is_nested()) {
        std::swap(item.folders[0], item.folders[1]);
      } else {
        item.folders.clear();
      }
    }
    return;
  }
  std::map<std::string, std::set<std::string>> parents;
  for (const PlacedItem& item : items) {
    if (item.is_nested()) parents[item.folders[1]].insert(item.folders[0]);
  }
  const auto recurs = [](const auto& inner) { return inner.second.size() > 1; };
  const auto recurring = std::ranges::count_if(parents, recurs);
  if (recurring < 2 || 2 * recurring <= std::ssize(parents)) return;
  const auto& [inner, outer] = *std::ranges::find_if(parents, recurs);
  fail<InputError>(
      "{0}: found folders such as '{1}' within several such as '{2}'; expected one level of classes, so set "
      "the dataset's class_level to either 1, if '{2}' is a class, or 2, if '{1}' is",
      root.string(), inner, *outer.begin());
}

// Several folders within a class usually hold the clips of one recording or subject each.
void group_by_subfolder(std::span<const PlacedItem> items, std::vector<Video>& videos) {
  std::map<std::string, std::set<std::string>> subfolders;
  for (const PlacedItem& item : items) {
    if (item.is_nested()) subfolders[item.folders[0]].insert(item.folders[1]);
  }
  if (std::ranges::none_of(subfolders, [](const auto& of_class) { return of_class.second.size() > 1; }))
    return;
  // A class with a single recording has one such folder too, unless that only wraps its videos.
  static const Names wrappers = {"videos", "clips", "data", "frames", "rgb"};
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!items[i].is_nested()) continue;
    const Names& folders = items[i].folders;
    const bool may_wrap =
        folders[1] == folders[0] || std::ranges::count(wrappers, lower_case(folders[1])) > 0;
    if (subfolders[folders[0]].size() > 1 || !may_wrap) videos[i].group = folders[1];
  }
}

void warn_of_other_files(const FileTree& tree, const Names& items, Items kind) {
  const std::set<std::string_view> taken(items.begin(), items.end());
  Names others;
  for (const std::string& file : tree.files()) {
    const bool is_frame = kind == Items::frames && has_picture_extension(file);
    if (file.find('/') != std::string::npos && !is_frame && !taken.contains(file)) others.push_back(file);
  }
  if (others.empty()) return;
  spdlog::warn("{}: passed over {}, such as {}", tree.root().string(), summary_of_files(others), others[0]);
}

}  // namespace

FileTree::FileTree(fs::path root) : root_(std::move(root)) {
  files_ = walk_once(root_, [&] {
    Names files;
    try {
      list_tree(root_, "", {}, files);
    } catch (const fs::filesystem_error& error) {
      fail<InputError>("cannot list {}: {}", error.path1().string(), error.code().message());
    }
    std::ranges::sort(files);
    std::ranges::stable_sort(files, natural_less);
    return files;
  });
}

Names FileTree::items(Items kind) const {
  Names found;
  for (const std::string& file : files_) {
    if (kind == Items::frames) {
      if (has_picture_extension(file) && fs::path(file).has_parent_path())
        found.push_back(fs::path(file).parent_path());
    } else if (kind == Items::videos ? is_video_file(file) : has_array_extension(file)) {
      found.push_back(file);
    }
  }
  return found;
}

std::string FileTree::contents() const { return summary_of_files(files_); }

std::optional<Split> split_of_folder(const std::string& name) {
  const std::string plain = lower_case(name);
  if (plain == "dev") return Split::val;
  return plain == "eval" || plain == "evaluation" ? Split::test : parse_split(plain);
}

const Setting* declare_class_level(const Options& options) {
  return options.declare(
      {.key = "class_level",
       .help =
           "Which folders are the classes: 1 for `CLASS/RECORDING/video`, and 2 for `RECORDING/CLASS/video`.",
       .values = "1 or 2",
       .fallback_text = "1, but it must be given if the inner folders' names recur"});
}

Dataset read_class_folders(const FileTree& tree, Items kind, const Setting* class_level,
                           const OwnOptions& given) {
  const std::string root = tree.root().string();
  const Names paths = tree.items(kind);
  if (paths.empty())
    fail<InputError>("{}: found {}, and no video; {}", root, tree.contents(), expected_layout);
  std::vector<PlacedItem> items;
  for (const std::string& path : paths) {
    PlacedItem& item = items.emplace_back(PlacedItem{.path = path});
    boost::split(item.folders, path, boost::is_any_of("/"));
    item.folders.pop_back();
  }
  drop_wrappers(items);
  take_splits(tree.root(), items);
  drop_wrappers_by_split(items);
  put_classes_first(tree.root(), items, class_level);

  std::vector<Line> labels;
  for (const PlacedItem& item : items)
    labels.push_back({.place = tree.root() / item.path, .text = item.folders.empty() ? "" : item.folders[0]});
  const OwnLabels classes(labels, given);
  if (classes.classes().size() < 2) {
    fail<InputError>(
        "{}: found {}, such as {}, {}; {}", root,
        counted(paths.size(), kind == Items::frames ? "folder" : "file"), paths[0],
        classes.classes().empty() ? "in no class folder" : "in only one class folder",
        kind == Items::frames ? "expected videos, or frames as in CLASS/VIDEO/0001.jpg" : expected_layout);
  }
  warn_of_other_files(tree, paths, kind);

  Dataset dataset{.source = tree.root(), .classes = classes.classes()};
  for (std::size_t i = 0; i < items.size(); ++i) {
    dataset.videos.push_back({.id = items[i].path,
                              .path = tree.root() / items[i].path,
                              .label = classes.number(labels[i].text),
                              .split = items[i].split.value_or(Split::test)});
  }
  if (given.infers_groups()) group_by_subfolder(items, dataset.videos);
  return with_groups_and_splits(std::move(dataset), given);
}

}  // namespace reelmark::data
