#include "app/features/array_roles.hpp"

#include <fmt/ranges.h>

#include <set>

#include "app/features/array_files.hpp"
#include "core/pattern.hpp"
#include "data/class_folders.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

struct Role {
  std::string name;
  std::string content;
  std::string words;  // A regular expression for the words that give it.
};

// The first that fits a name counts, so class_names is no list of ids.
const std::vector<Role>& array_roles() {
  static const std::vector<Role> roles = {
      {"classes", "each class's name", "classes$|(?:class|label|target|action|category) ?names$"},
      {"labels", "each video's label", "labels?|^y|y$|targets?|class(?: ids?)?$|gt"},
      {"features", "each video's features", "features?|feats?|embeddings?|embeds?|embs?|x"},
      {"split", "each video's split", "splits?$|subsets?$"},
      {"groups", "each video's recording or subject",
       "(?:group|recording|subject|participant|patient)s?(?: ids?| names?)?$"},
      {"ids", "each video's name", "(?:ids?|names?|paths?|files?|filenames?|videos?)$"}};
  return roles;
}

struct ArrayName {
  std::optional<Split> split;
  std::string words;  // The others, with spaces between them.
};

ArrayName parse_array_name(std::string_view name) {
  // DINO's files are called trainfeat.pth and testlabels.pth, and people write Xtrain and trainX.
  static const Pattern word(
      R"(((?:train|val|test)(?=feat|label|[xy]\b)|[xy](?=(?:train|val|test)\b)|[\p{L}\p{N}]+))");
  ArrayName parsed;
  for (const std::string& found : word.all_in(lower_case(name))) {
    if (const std::optional<Split> split = split_of_folder(found)) {
      parsed.split = split;
    } else {
      parsed.words += (parsed.words.empty() ? "" : " ") + found;
    }
  }
  return parsed;
}

// The role, and whether the words say nothing else.
std::pair<std::string, bool> role_of_words(const std::string& words) {
  static const std::vector<Pattern> patterns = [] {
    std::vector<Pattern> all;
    for (const Role& role : array_roles()) all.emplace_back(fmt::format(R"(\b(?:{})\b)", role.words));
    return all;
  }();
  static const Pattern guessed(
      R"(\b(?:pred|predicted|prediction|pseudo|hat|logit|prob|score|weight|count)s?\b)");
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    if (array_roles()[i].name == "labels" && guessed.search(words)) continue;
    if (patterns[i].search(words)) return {array_roles()[i].name, patterns[i].match(words).has_value()};
  }
  return {};
}

std::string name_for_role(const FileArray& found) {
  return found.array.name.empty() ? found.file.stem().string() : found.array.name;
}

std::string describe_arrays(const std::vector<FileArray>& arrays) {
  constexpr std::size_t max_shown = 6;
  Names parts;
  for (const FileArray& found : std::span(arrays).first(std::min(arrays.size(), max_shown)))
    parts.push_back(fmt::format("'{}' {}", name_for_role(found), found.array.shape));
  if (arrays.size() > max_shown) parts.emplace_back("and more");
  return fmt::to_string(fmt::join(parts, ", "));
}

// A file of one array, a tuple's place and numpy.savez's arr_0 need not say what they hold.
bool has_no_real_name(const FileArray& found) {
  static const Pattern positional("(?:.*/)?(?:arr_)?[0-9]*");
  return positional.match(found.array.name).has_value();
}

// How well an array fits a role: 3 by its whole name, 2 by a word of it, 1 by its shape alone, or 0.
int fit_for(const std::string& role, const FileArray& found) {
  const Array& array = found.array;
  const auto [named, is_exact] = role_of_words(parse_array_name(name_for_role(found)).words);
  if (array.shape.empty() || (role == "features" && array.holds_text && !is_exact)) return 0;
  if (named == role) return is_exact ? 3 : 2;
  const bool is_matrix =
      array.holds_floats && array.shape.size() > 1 && array.shape[1] < count_of(array.shape);
  if (role == "features") return named != "labels" && is_matrix ? 1 : 0;
  return role == "labels" && named.empty() && array.shape.size() == 1 && has_no_real_name(found) ? 1 : 0;
}

std::optional<FileArray> pick_array(const std::string& role, const std::vector<FileArray>& arrays,
                                    const Setting& named) {
  const Setting* given = named.find(role);
  if (given != nullptr && given->value == false) return std::nullopt;
  const auto fit = [&](const FileArray& found) {
    if (given == nullptr) return fit_for(role, found);
    return parse_array_name(name_for_role(found)).words == parse_array_name(given->text()).words ? 1 : 0;
  };
  std::vector<FileArray> best;
  int best_fit = 1;
  for (const FileArray& found : arrays) {
    const int own = fit(found);
    if (own > best_fit) best.clear();
    if (own >= best_fit) best.push_back(found);
    best_fit = std::max(best_fit, own);
  }
  if (best.size() > 1 && !best[0].array.name.empty() && best[0].array.name == best[1].array.name) {
    fail<InputError>(
        "{} and {} both have '{}'; expected one file for each split. Join shards with numpy.concatenate, or "
        "name one file",
        best[0].file.string(), best[1].file.string(), best[0].array.name);
  }
  if (best.size() > 1) {
    fail<InputError>(
        R"({}: found {}, which could each be the {}; expected one, so set {}.{} = "{}" or another)",
        best[0].file.string(), describe_arrays(best), role, named.key, role, name_for_role(best[0]));
  }
  return best.empty() ? std::nullopt : std::optional(best[0]);
}

[[noreturn]] void reject_lack(const std::string& role, const std::vector<FileArray>& arrays,
                              const Setting& named) {
  fail<InputError>(
      "{}: found {}, and no {}; expected `features` [videos, channels] and `labels` [videos], in one file or "
      "in two. An array of another name can be given as {}.{}",
      arrays[0].file.string(), describe_arrays(arrays), role, named.key, role);
}

void refuse_an_array_for_each_video(const std::vector<FileArray>& arrays, const Setting& named) {
  constexpr std::size_t few_arrays = 20;
  const auto has = [&](const std::string& role) {
    return named.find(role) != nullptr ||
           std::ranges::any_of(arrays, [&](const FileArray& found) { return fit_for(role, found) > 0; });
  };
  if (arrays.size() <= few_arrays || (has("features") && has("labels"))) return;
  fail<InputError>(
      "{}: found {}; expected `features` and `labels` with a row for each video. Stack them, or save each "
      "video as CLASS/video.npy",
      arrays[0].file.string(), describe_arrays(arrays));
}

// Beside each clip's own id, that of its video is its recording.
std::optional<FileArray> take_video_ids(std::vector<FileArray>& arrays, const Setting& named) {
  static const Pattern of_video("(?:video|vid)s?(?: ids?| names?)?");
  const auto is_ids = [](const FileArray& found) { return fit_for("ids", found) > 0; };
  const auto video = std::ranges::find_if(arrays, [](const FileArray& found) {
    return of_video.match(parse_array_name(name_for_role(found)).words).has_value();
  });
  if (video == arrays.end() || named.find("ids") != nullptr) return std::nullopt;
  const auto is_rival = [&](const FileArray& found) {
    return &found != &*video && found.file == video->file && is_ids(found);
  };
  if (std::ranges::none_of(arrays, is_rival)) return std::nullopt;
  FileArray taken = std::move(*video);
  arrays.erase(video);
  return taken;
}

ArraySet set_of(std::vector<FileArray> arrays, const std::vector<FileArray>& common, const Setting& named) {
  ArraySet set;
  const std::optional<FileArray> video_ids = take_video_ids(arrays, named);
  for (const Role& role : array_roles()) {
    // A table of labels may have ids of its own, which say whose labels they are.
    if (role.name == "ids" && set.roles.at("labels").file != set.roles.at("features").file) {
      const auto beside_labels = std::ranges::partition(
          arrays, [&](const FileArray& found) { return found.file != set.roles.at("labels").file; });
      const std::vector<FileArray> others(arrays.begin(), beside_labels.begin());
      if (pick_array("ids", others, named)) {
        set.label_ids = pick_array("ids", {beside_labels.begin(), beside_labels.end()}, named);
        arrays = others;
      }
    }
    std::optional<FileArray> found = pick_array(role.name, arrays, named);
    if (!found && role.name == "classes") found = pick_array(role.name, common, named);
    const Setting* given = named.find(role.name);
    if (!found && role.name == "groups" && given == nullptr) found = video_ids;
    const bool is_needed =
        role.name == "features" || role.name == "labels" || (given != nullptr && given->value != false);
    if (!found && is_needed) reject_lack(role.name, arrays, named);
    if (found) set.roles.emplace(role.name, std::move(*found));
  }
  for (const FileArray& found : arrays) {
    const auto is_it = [&](const auto& role) { return role.second.place() == found.place(); };
    if (std::ranges::none_of(set.roles, is_it)) set.unread.push_back(found);
  }
  return set;
}

// Not every error of the readers that this shares with checkpoints has the file's name.
template <class Read>
auto at_place(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(place)) throw;
    fail<InputError>("{}: {}", place, error.what());
  }
}

}  // namespace

std::string FileArray::place() const {
  return array.name.empty() ? file.string() : fmt::format("{}, array '{}'", file.string(), array.name);
}

void FileArray::reject(std::string_view cause) const { fail<InputError>("{}: {}", place(), cause); }

void FileArray::read_rows(std::size_t first, std::span<float> values) const {
  if (array.holds_text) reject("holds text or Python objects; expected an array or a tensor of numbers");
  at_place(place(), [&] { array.read_rows(first, values); });
}

Names FileArray::read_texts() const { return at_place(place(), array.read_texts); }

std::vector<FileArray> arrays_in(const std::filesystem::path& file) {
  return at_place(file.string(), [&] {
    std::vector<FileArray> found;
    for (Array& array : open_arrays(file)) {
      if (count_of(array.shape) > 0) found.push_back({.file = file, .array = std::move(array)});
    }
    if (found.empty())
      throw InputError("found no values; expected NumPy's arrays, PyTorch's tensors or lines of labels");
    return found;
  });
}

Setting read_arrays_option(const Options& options) {
  const std::string key = "arrays";
  Setting arrays;
  options.nested(key, [&](const Options& table) {
    for (const Role& role : array_roles()) {
      table.declare({.key = role.name,
                     .help = fmt::format("The name of the array that holds {}.", role.content),
                     .values = "Text, or `false` to read none",
                     .fallback_text = fmt::format("`{}`, or a name like it", role.name)});
    }
    arrays = table.table();
  });
  arrays.key = options.table().key.empty() ? key : options.table().key + '.' + key;
  return arrays;
}

std::string role_in(std::string_view name) { return role_of_words(parse_array_name(name).words).first; }

bool is_only_a_role(std::string_view name) { return role_of_words(parse_array_name(name).words).second; }

std::optional<Split> split_in_name(std::string_view name) { return parse_array_name(name).split; }

std::vector<ArraySet> array_sets(const std::vector<FileArray>& arrays, const Setting& named) {
  refuse_an_array_for_each_video(arrays, named);
  std::map<std::optional<Split>, std::vector<FileArray>> by_split;
  std::set<std::filesystem::path> with_own_splits;
  for (const FileArray& found : arrays) {
    if (split_in_name(found.array.name)) with_own_splits.insert(found.file);
  }
  for (const FileArray& found : arrays) {
    const std::optional<Split> of_file = split_in_name(found.file.stem().string());
    by_split[with_own_splits.contains(found.file) ? split_in_name(found.array.name)
             : of_file                            ? of_file
                                                  : split_of_folder(found.file.parent_path().filename())]
        .push_back(found);
  }
  // Arrays without a split, such as the classes' names, serve every split.
  std::vector<FileArray> common;
  if (by_split.size() > 1 && by_split.contains(std::nullopt)) {
    common = std::move(by_split.extract(std::nullopt).mapped());
    if (const std::optional<FileArray> stray = pick_array("features", common, named))
      stray->reject(
          fmt::format("has no train, val or test in its name, as {} has; expected one in all or in none. In "
                      "place of indices or a mask, save `split`, with train, val or test for each row",
                      by_split.begin()->second[0].place()));
  }
  std::vector<ArraySet> sets;
  for (const auto& [split, own] : by_split) sets.emplace_back(set_of(own, common, named)).split = split;
  return sets;
}

FileArray features_among(const std::vector<FileArray>& arrays, const Setting& named) {
  if (arrays.size() == 1 && named.find("features") == nullptr) return arrays[0];
  const std::optional<FileArray> found = pick_array("features", arrays, named);
  if (!found) {
    fail<InputError>(R"({}: found {}; expected one array, so set {}.features = "{}" or another)",
                     arrays[0].file.string(), describe_arrays(arrays), named.key, name_for_role(arrays[0]));
  }
  return *found;
}

}  // namespace reelmark::app
