#include "app/eval/data_source.hpp"

#include <fmt/ranges.h>

#include <set>

#include "app/features/array_roles.hpp"
#include "app/invocation.hpp"
#include "data/class_folders.hpp"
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

// The reader of lists gives its own errors later, with the job's keys.
bool lists_features(const fs::path& list) {
  try {
    Names problems;
    const std::vector<CsvRecord> rows = read_own_list(list, list.parent_path(), Setting(), problems);
    return !rows.empty() && has_array_extension(rows[0]["path"]);
  } catch (const InputError&) {
    const std::string text = lower_case(read_text(list));
    return text.find(".npy") != std::string::npos;
  }
}

Json keys_for_lists(const std::vector<fs::path>& lists) {
  return {{"format", lists_features(lists[0]) ? "features" : "csv"}, {"annotations", paths_of(lists)}};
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

// A file of one array has its labels beside it, as train_features.npy has train_labels.npy.
void add_labels_beside(std::vector<fs::path>& files, Names& remarks) {
  if (files.size() > 1 || arrays_in(files[0]).size() > 1) return;
  const fs::path features = files[0];
  const std::vector<fs::path> found =
      files_at_top(fs::path(whole_path(features)).parent_path(), [&](const fs::path& file) {
        return is_labels_file(file) &&
               split_in_name(file.stem().string()) == split_in_name(features.stem().string());
      });
  if (found.size() != 1 || is_labels_file(features)) {
    fail<InputError>(
        "{0}: found one array, and {1} of labels beside it; expected features and a label for each "
        "row. Name both files:\n  reelmark eval {2} {3}",
        features.string(), counted(found.size(), "file"), shell_quoted(features),
        found.size() > 1 ? shell_quoted(found[0]) : "labels.npy");
  }
  files.push_back(found[0]);
  remarks.push_back(fmt::format("The labels are those in {}.", found[0].filename().string()));
}

std::vector<fs::path> split_lists_in(const fs::path& folder) {
  std::vector<fs::path> lists = files_at_top(
      folder, [](const fs::path& file) { return is_list_file(file) && parse_split(file.stem().string()); });
  const auto split = [](const fs::path& file) { return parse_split(file.stem().string()); };
  std::ranges::stable_sort(lists, {}, split);
  return lists.size() > 1 && split(lists[0]) == Split::train ? lists : std::vector<fs::path>();
}

Json keys_for_folder(const fs::path& folder, Names& remarks) {
  if (!metadata_files_in(folder).empty()) return {{"format", "csv"}, {"annotations", whole_path(folder)}};
  if (const std::vector<fs::path> lists = split_lists_in(folder); !lists.empty())
    return keys_for_lists(lists);

  const FileTree tree(folder);
  const auto has_nested = [&](Items kind) {
    return std::ranges::any_of(tree.items(kind),
                               [](const std::string& path) { return fs::path(path).has_parent_path(); });
  };
  const bool has_videos = !tree.items(Items::videos).empty() || has_nested(Items::frames);
  const Names arrays = tree.items(Items::features);
  // A folder of whole arrays has few files, and some of them are named for what they hold.
  const auto is_whole_array = [](const fs::path& file) {
    return split_in_name(file.stem().string()) || is_labels_file(file) ||
           split_of_folder(file.parent_path().filename());
  };
  const bool has_whole_arrays = !has_nested(Items::features) || std::ranges::any_of(arrays, is_labels_file) ||
                                (arrays.size() <= 3 && std::ranges::all_of(arrays, is_whole_array));
  const std::vector<fs::path> lists = files_at_top(folder, [](const fs::path& file) {
    return is_list_file(file) && (extension_of(file) != ".txt" || role_in(file.stem().string()) == "labels");
  });
  const auto names_files = [](const fs::path& list) { return lists_features(list); };
  if (!has_videos && lists.size() == 1 && names_files(lists[0])) return keys_for_lists(lists);
  if (!has_videos && !arrays.empty()) {
    if (!has_whole_arrays) return {{"format", "features"}, {"annotations", whole_path(folder)}};
    constexpr std::size_t max_whole_arrays = 30;
    if (arrays.size() > max_whole_arrays)
      fail<InputError>(
          "{}: found {}, in no class folder; expected a folder for each class, as in CLASS/video.npy, "
          "or a list with the columns path and label:\n  reelmark eval {}",
          folder.string(), tree.contents(), shell_quoted(folder / "list.csv"));
    std::vector<fs::path> files;
    for (const std::string& file : tree.files()) {
      if (has_array_extension(file) || is_labels_file(file)) files.push_back(folder / file);
    }
    return {{"format", "features"}, {"annotations", paths_of(files)}};
  }

  std::set<fs::path> holders;
  for (const std::string& video :
       tree.items(tree.items(Items::videos).empty() ? Items::frames : Items::videos))
    holders.insert(fs::path(video).parent_path());
  if (lists.size() == 1 && holders.size() <= 1) return keys_for_lists(lists);
  if (!lists.empty())
    remarks.push_back(
        fmt::format("The labels are the folders' names. To use {} instead, give that file as DATA.",
                    lists[0].filename().string()));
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
    std::vector<fs::path> all = files;
    if (holds_arrays) add_labels_beside(all, source.remarks);
    source.keys =
        holds_arrays ? Json{{"format", "features"}, {"annotations", paths_of(all)}} : keys_for_lists(all);
  }
  source.name = dataset_name(data, files.size() > 1 && split_in_name(data.stem().string()));
  source.models.assign(operands.begin() + std::ssize(files), operands.end());
  return source;
}

}  // namespace reelmark::app
