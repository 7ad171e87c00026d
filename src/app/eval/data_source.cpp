#include "app/eval/data_source.hpp"

#include <fmt/ranges.h>

#include <set>

#include "app/features/array_roles.hpp"
#include "app/invocation.hpp"
#include "data/class_folders.hpp"
#include "data/dataset_paths.hpp"
#include "data/own_lists.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_file.hpp"

namespace reelmark::app {
namespace {

constexpr const char* expected_data = "expected a folder of class folders, a list of videos, or features";

std::string extension_of(const fs::path& file) { return lower_case(file.extension().string()); }

bool is_list_file(const fs::path& file) {
  return std::ranges::count(Names{".csv", ".tsv", ".txt", ".jsonl", ".list"}, extension_of(file)) > 0;
}

Json paths_of(const std::vector<fs::path>& files) {
  Names paths;
  for (const fs::path& file : files) paths.push_back(whole_path(file));
  return paths.size() == 1 ? Json(paths[0]) : Json(paths);
}

// Files such as train.csv say nothing of the dataset, and their folder does.
std::string dataset_name(const fs::path& data, bool is_one_of_several) {
  const fs::path whole = whole_path(data);
  if (is_directory(whole)) return plain_name(whole.filename());
  const bool takes_folder =
      whole.stem() == "metadata" || (is_one_of_several && whole.parent_path().has_filename());
  return plain_name(takes_folder ? whole.parent_path().filename() : whole.stem());
}

// Empty if it cannot be read. The reader of lists gives its own errors later, with the job's keys.
std::vector<CsvRecord> rows_of_list(const fs::path& list) {
  try {
    Names problems;
    return read_own_list(list, list.parent_path(), Setting(), problems);
  } catch (const InputError&) {
    return {};
  }
}

bool lists_features(const fs::path& list) {
  const std::vector<CsvRecord> rows = rows_of_list(list);
  return rows.empty() ? lower_case(read_text(list)).find(".npy") != std::string::npos
                      : has_array_extension(rows[0]["path"]);
}

// A list often names its videos without the folder beside it that holds them.
std::optional<fs::path> folder_of_videos(const std::vector<fs::path>& lists) {
  std::vector<fs::path> samples;
  for (const fs::path& list : lists) {
    const std::vector<CsvRecord> rows = rows_of_list(list);
    if (rows.empty()) return std::nullopt;
    samples.emplace_back(listed_path(rows[0]["path"]));
    samples.emplace_back(listed_path(rows.back()["path"]));
  }
  const auto is_in = [](const fs::path& folder) {
    return [folder](const fs::path& video) {
      std::error_code ignored;
      return exists(folder / video, ignored);
    };
  };
  const fs::path own = fs::path(whole_path(lists[0])).parent_path();
  if (std::ranges::any_of(samples, is_in(own))) return std::nullopt;
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(own, ignored)) {
    if (std::ranges::all_of(samples, is_in(folder))) found.push_back(folder);
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

Json keys_for_lists(const std::vector<fs::path>& lists) {
  Json keys = {{"format", lists_features(lists[0]) ? "features" : "csv"}, {"annotations", paths_of(lists)}};
  if (const std::optional<fs::path> folder = folder_of_videos(lists)) keys["videos"] = folder->string();
  return keys;
}

std::vector<fs::path> files_at_top(const fs::path& folder,
                                   const std::function<bool(const fs::path&)>& is_wanted) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& file = entry.path();
    if (!file.filename().string().starts_with('.') && is_wanted(file) && is_regular_file(file))
      files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

bool is_labels_file(const fs::path& file) {
  return (has_array_extension(file.string()) || is_list_file(file)) &&
         role_in(file.stem().string()) == "labels";
}

// Such as split.txt and groups.npy, without which a score could leak.
bool is_sidecar(const fs::path& file) {
  const std::string role = role_in(file.stem().string());
  return (has_array_extension(file.string()) || is_list_file(file)) && is_only_a_role(file.stem().string()) &&
         (role == "split" || role == "groups" || role == "ids") && arrays_in(file).size() == 1;
}

std::vector<fs::path> files_beside(const fs::path& features, bool (*is_wanted)(const fs::path&)) {
  return files_at_top(fs::path(whole_path(features)).parent_path(), [&](const fs::path& file) {
    return is_wanted(file) && split_in_name(file.stem().string()) == split_in_name(features.stem().string());
  });
}

// A file of one array has the others beside it, as train_features.npy has train_labels.npy.
std::vector<fs::path> with_files_beside(const std::vector<fs::path>& named, Names& remarks) {
  std::vector<fs::path> lone;
  for (const fs::path& file : named) {
    const std::vector<FileArray> arrays = arrays_in(file);
    if (arrays.size() == 1 && arrays[0].array.shape.size() > 1 && !is_labels_file(file)) lone.push_back(file);
  }
  std::vector<fs::path> files = named;
  const auto add = [&](const fs::path& file) {
    if (std::ranges::any_of(files, [&](const fs::path& other) { return equivalent(file, other); })) return;
    files.push_back(file);
    const std::string role = role_in(file.stem().string());
    remarks.push_back(
        fmt::format("The {} are those in {}.", role == "split" ? "splits" : role, file.filename().string()));
  };
  for (const fs::path& features : lone) {
    const std::vector<fs::path> labels = files_beside(features, is_labels_file);
    if (lone.size() == named.size() && labels.size() != 1) {
      fail<InputError>(
          "{0}: found one array, and {1} of labels beside it; expected features and a label for each "
          "row. Name both files:\n  reelmark eval {2} {3}",
          features.string(), counted(labels.size(), "file"), shell_quoted(features),
          labels.size() > 1 ? shell_quoted(labels[0]) : "labels.npy");
    }
    if (lone.size() == named.size()) add(labels[0]);
    std::ranges::for_each(files_beside(features, is_sidecar), add);
  }
  return files;
}

std::vector<fs::path> split_lists_in(const fs::path& folder) {
  std::vector<fs::path> lists = files_at_top(
      folder, [](const fs::path& file) { return is_list_file(file) && parse_split(file.stem().string()); });
  const auto split = [](const fs::path& file) { return parse_split(file.stem().string()); };
  std::ranges::stable_sort(lists, {}, split);
  return lists.size() > 1 && split(lists[0]) == Split::train ? lists : std::vector<fs::path>();
}

// The folder that may name a video's class.
fs::path holder_of(const fs::path& video) {
  const fs::path folder = video.parent_path();
  return split_of_folder(folder.filename()) ? folder.parent_path() : folder;
}

// Metadata may hold only captions, and leave the labels to the class folders.
bool takes_labels_from(const std::vector<fs::path>& metadata) {
  std::set<fs::path> holders;
  for (const CsvRecord& row : rows_of_list(metadata[0])) {
    if (!row["label"].empty()) return true;
    holders.insert(holder_of(listed_path(row["path"])));
  }
  return holders.size() < 2;
}

Json keys_for_metadata(const fs::path& folder, const std::vector<fs::path>& metadata, Names& remarks) {
  if (const fs::path first = metadata[0].parent_path(); !equivalent(first, folder)) {
    for (const fs::path& other : std::set<fs::path>(fs::directory_iterator(first.parent_path()), {})) {
      if (split_of_folder(other.filename()) && is_directory(other) && metadata_files_in(other).empty())
        remarks.push_back(fmt::format("The folder {} is left out, since it has no metadata file.",
                                      other.filename().string()));
    }
  }
  return {{"format", "csv"}, {"annotations", whole_path(folder)}};
}

bool has_nested(const FileTree& tree, Items kind) {
  return std::ranges::any_of(tree.items(kind),
                             [](const std::string& path) { return fs::path(path).has_parent_path(); });
}

// A folder has either a file for each video, or a few whole arrays that are named for what they hold.
Json keys_for_arrays(const FileTree& tree) {
  constexpr std::size_t max_whole_arrays = 30;
  const fs::path& folder = tree.root();
  const Names arrays = tree.items(Items::features);
  const auto is_of_a_split = [](const fs::path& file) {
    return split_in_name(file.stem().string()) || split_of_folder(file.parent_path().filename());
  };
  const auto holds_labels = [&](const fs::path& file) {
    return is_labels_file(file) && (is_only_a_role(file.stem().string()) || is_of_a_split(file));
  };
  const bool is_few = arrays.size() <= max_whole_arrays;
  const bool are_whole = (is_few && std::ranges::any_of(arrays, holds_labels)) ||
                         (arrays.size() <= 3 && std::ranges::all_of(arrays, is_of_a_split));
  if (has_nested(tree, Items::features) && !are_whole)
    return {{"format", "features"}, {"annotations", whole_path(folder)}};
  if (!is_few) {
    fail<InputError>(
        "{}: found {}, in no class folder; expected a folder for each class, as in CLASS/video.npy. Or "
        "write a list with the columns path and label, and run:\n  reelmark eval {}",
        folder.string(), tree.contents(), shell_quoted(folder / "list.csv"));
  }
  std::vector<fs::path> files;
  for (const std::string& file : tree.files()) {
    if (has_array_extension(file) || is_labels_file(file) || is_sidecar(folder / file))
      files.push_back(folder / file);
  }
  return {{"format", "features"}, {"annotations", paths_of(files)}};
}

Json keys_for_folder(const fs::path& folder, Names& remarks) {
  if (const std::vector<fs::path> metadata = metadata_files_in(folder);
      !metadata.empty() && takes_labels_from(metadata))
    return keys_for_metadata(folder, metadata, remarks);
  if (const std::vector<fs::path> lists = split_lists_in(folder); !lists.empty())
    return keys_for_lists(lists);

  const FileTree tree(folder);
  const bool has_videos = !tree.items(Items::videos).empty() || has_nested(tree, Items::frames);
  const std::vector<fs::path> lists = files_at_top(folder, [](const fs::path& file) {
    return is_list_file(file) &&
           (extension_of(file) != ".txt" || is_labels_file(file) || split_named_in(file.filename()));
  });
  if (!has_videos && lists.size() == 1 && lists_features(lists[0])) return keys_for_lists(lists);
  if (!has_videos && !tree.items(Items::features).empty()) return keys_for_arrays(tree);

  std::set<fs::path> holders;
  for (const std::string& video :
       tree.items(tree.items(Items::videos).empty() ? Items::frames : Items::videos))
    holders.insert(holder_of(video));
  const bool are_splits = std::ranges::all_of(
      lists, [](const fs::path& list) { return split_named_in(list.filename()).has_value(); });
  if (!lists.empty() && (lists.size() == 1 || are_splits) && holders.size() <= 1)
    return keys_for_lists(lists);
  Names names;
  for (const fs::path& list : lists) names.push_back(list.filename());
  if (!lists.empty())
    remarks.push_back(fmt::format("Only the folders are read, and not {}. To use a list, give it as DATA.",
                                  fmt::join(names, ", ")));
  return {{"format", "folders"}, {"videos", whole_path(folder)}};
}

[[noreturn]] void reject_missing(const Names& operands) {
  const fs::path data = operands[0];
  if (operands.size() == 2 && is_directory(fs::path(operands[1])))
    fail<InputError>("{} does not exist; DATA comes first, and then the models:\n  reelmark eval {} {}",
                     data.string(), shell_quoted(operands[1]), shell_quoted(data));
  Names beside;
  std::error_code ignored;
  for (const auto& entry :
       fs::directory_iterator(data.has_parent_path() ? data.parent_path() : ".", ignored)) {
    if (beside.size() < 1000) beside.push_back(entry.path().filename());
  }
  const std::string hint = suggestion(data.filename().string(), beside);
  if (data.has_extension() && !hint.starts_with("did you mean"))
    fail<InputError>("{} does not exist; {}", data.string(), expected_data);
  fail<InputError>("{} does not exist; {}. {}", data.string(), expected_data,
                   hint.starts_with("did you mean")
                       ? 'D' + hint.substr(1)
                       : "A dataset on a hub must be downloaded first:\n  hf download --repo-type dataset "
                         "OWNER/NAME --local-dir data\n  reelmark eval data MODEL");
}

void reject_other_files(const fs::path& file) {
  const std::string extension = extension_of(file);
  const auto reject = [&](std::string_view found, const std::string& command) {
    fail<InputError>("{}: found {}; {}. Try:\n  {}", file.string(), found, expected_data, command);
  };
  if (extension == ".toml") reject("a job file", "reelmark run " + shell_quoted(file));
  if (has_video_extension(file.string()))
    reject("one video", fmt::format("reelmark eval {} MODEL",
                                    shell_quoted(fs::path(whole_path(file)).parent_path().parent_path())));
  if (extension == ".zip") reject("an archive", "unzip " + shell_quoted(file));
  if (std::ranges::count(Names{".tar", ".gz", ".tgz", ".xz"}, extension) > 0)
    reject("an archive", "tar xf " + shell_quoted(file));
  if (std::ranges::count(Names{".xlsx", ".xls", ".ods", ".parquet"}, extension) > 0)
    reject("a table that is not text", fmt::format("save it as CSV, and run reelmark eval {} MODEL",
                                                   shell_quoted(fs::path(file).replace_extension(".csv"))));
}

}  // namespace

DataSource find_data(const Names& operands) {
  const fs::path data = operands[0];
  if (!exists(data)) reject_missing(operands);
  DataSource source;
  std::vector<fs::path> files = {data};
  if (is_directory(data)) {
    source.keys = keys_for_folder(data, source.remarks);
  } else {
    reject_other_files(data);
    const bool holds_arrays = has_array_extension(data.string()) || is_hdf5_file(data);
    for (const fs::path file : std::span(operands).subspan(1)) {
      if (!is_list_file(file) && !(holds_arrays && has_array_extension(file.string()))) break;
      if (!exists(file)) reject_missing({file});
      files.push_back(file);
    }
    source.keys = holds_arrays ? Json{{"format", "features"},
                                      {"annotations", paths_of(with_files_beside(files, source.remarks))}}
                               : keys_for_lists(files);
  }
  source.name = dataset_name(data, files.size() > 1 && split_in_name(data.stem().string()));
  source.models.assign(operands.begin() + std::ssize(files), operands.end());
  return source;
}

}  // namespace reelmark::app
