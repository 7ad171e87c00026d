#include "data/list_files.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <boost/algorithm/string/split.hpp>
#include <set>

namespace reelmark {
namespace {

std::string absence_of(const Setting& settings, const Names& names) {
  return fmt::format("{} has no {}", annotations_folder(settings).string(), fmt::join(names, " or "));
}

}  // namespace

fs::path annotations_folder(const Setting& settings) {
  const Setting& annotations = settings.at("annotations");
  fs::path folder = annotations.path();
  if (!is_directory(folder)) {
    annotations.reject(fmt::format("{} is not a folder; name the one that holds the lists", folder.string()));
  }
  return folder;
}

std::optional<fs::path> find_list(const Setting& settings, const Names& names) {
  const fs::path folder = annotations_folder(settings);
  for (const std::string& name : names) {
    if (exists(folder / name)) return folder / name;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (lower_case(entry.path().filename().string()) == lower_case(name)) return entry.path();
    }
  }
  return std::nullopt;
}

fs::path require_list(const Setting& settings, const Names& names) {
  const std::optional<fs::path> file = find_list(settings, names);
  if (!file) settings.at("annotations").reject(absence_of(settings, names));
  return *file;
}

std::vector<SplitList> split_lists(const Setting& settings, const Names& train, const Names& test) {
  const SplitList tested{.file = require_list(settings, test), .split = Split::test};
  if (const std::optional<fs::path> file = find_list(settings, train)) {
    return {{.file = *file, .split = Split::train}, tested};
  }
  spdlog::warn("{}, so there is no training split", absence_of(settings, train));
  return {tested};
}

std::vector<SplitList> numbered_lists(const Setting& settings, int fold) {
  return split_lists(settings, {fmt::format("trainlist{:02}.txt", fold)},
                     {fmt::format("testlist{:02}.txt", fold)});
}

std::optional<Split> split_named_in(const fs::path& file) {
  for (const fs::path& name : {file.stem(), file.parent_path().filename()}) {
    Names words;
    const std::string plain = lower_case(name.string());
    boost::split(words, plain, [](char letter) { return letter < 'a' || letter > 'z'; });
    std::set<Split> splits;
    for (const std::string& word : words) {
      if (const auto split = parse_split(word.ends_with("list") ? word.substr(0, word.size() - 4) : word))
        splits.insert(*split);
    }
    if (!splits.empty()) return splits.size() == 1 ? std::optional(*splits.begin()) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace reelmark
