#include <spdlog/spdlog.h>
#include <cmath>
#include <set>

#include "data/class_split.hpp"
#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

// pandas writes 3.0 for 3 in a column that has ever had a gap.
std::string class_number(const std::string& text, std::string_view field, const std::string& place) {
  const std::optional<double> number = parse_number<double>(text);
  if (!number || *number < 0 || *number > 1e9 || *number != std::floor(*number))
    fail<InputError>("{}: {} is '{}'; expected a class number", place, field, text);
  return std::to_string(static_cast<int>(*number));
}

// Whether every split counts its classes from the start, without gaps.
bool numbers_restart(const ListEntries& entries) {
  std::map<Split, std::set<int>> numbers;
  for (const ListEntry& entry : entries) numbers[entry.split].insert(std::stoi(entry.label));
  return std::ranges::all_of(numbers, [&](const auto& split) {
    const int first = *split.second.begin();
    return first <= 1 && first == *numbers.begin()->second.begin() &&
           *split.second.rbegin() - first + 1 == std::ssize(split.second);
  });
}

// One split of SSv2 in Trokens' form, such as test_few_shot.json.
ListEntries read_trokens_ssv2(const fs::path& file, Split split) {
  ListEntries entries;
  for (const JsonRecord& record : read_records(file)) {
    const std::string& place = record.place;
    entries.push_back({.place = place,
                       .path = record["id"] + ".webm",
                       .label = name_of(split) + class_number(record["label"], "label", place),
                       .split = split});
  }
  return entries;
}

// All splits of Kinetics, UCF101 or HMDB51, in Trokens' form.
ListEntries read_trokens_csv(const fs::path& file) {
  ListEntries entries;
  for (const CsvRecord& row : read_csv_records(file, {"vid_base_path", "label_id", "split"})) {
    entries.push_back({.place = row.place,
                       .path = listed_path(row["vid_base_path"]),
                       .label = class_number(row["label_id"], "label_id", row.place),
                       .split = split_in(row["split"], "split", row.place)});
  }
  if (!name_classes_by_folder(entries) && numbers_restart(entries)) {
    for (ListEntry& entry : entries) entry.label.insert(0, name_of(entry.split));
  }
  return entries;
}

// Trokens' master_few_shot.json.
ListEntries read_trokens_finegym(const fs::path& file) {
  ListEntries entries;
  std::size_t unused = 0;
  for (const JsonRecord& record : read_records(file)) {
    const std::string& place = record.place;
    const Split split = split_in(record["new_split"], "new_split", place);
    if (split == Split::test) {
      ++unused;
      continue;
    }
    entries.push_back({.place = place,
                       .path = fmt::format("videos/{}.mp4", record["id"]),
                       .label = class_number(record["label_id"], "label_id", place),
                       .split = split == Split::val ? Split::test : Split::train});
  }
  if (unused > 0) {
    spdlog::warn("{}: leaving out {} marked test, since Trokens tests on those marked val", file.string(),
                 counted(unused, "row"));
  }
  return entries;
}

struct FewShotOptions {
  Options options;
  DatasetPaths paths{options,
                     "A folder of lists in one format, or a single list. Any of train, val and test may be "
                     "absent."};
  std::optional<std::int64_t> fold = options.with_default("None").integer_or(
      "fold", "", {}, {0, 99},
      "Which numbered lists to read, such as 3 for `testlist03.txt`. It is needed if there are several.");
  LabelSpellings spellings{options};
};

// A file of one split, named like "test" + `ending`. Files with the same ending belong together.
struct SplitFile {
  fs::path path;
  Split split = Split::test;
  std::string ending;
  std::optional<int> fold;
};

std::optional<SplitFile> recognise(const fs::path& file) {
  const std::string name = lower_case(file.filename().string());
  for (const Split split : {Split::train, Split::val, Split::test}) {
    if (!name.starts_with(name_of(split))) continue;
    const std::string ending = name.substr(name_of(split).size());
    const std::optional<int> fold = ending.starts_with("list") && ending.ends_with(".txt")
                                        ? parse_number<int>(ending.substr(4, ending.size() - 8))
                                        : std::nullopt;
    if (fold || ending == ".list" || ending == "_few_shot.txt" || ending == "_few_shot.json") {
      return SplitFile{.path = file, .split = split, .ending = ending, .fold = fold};
    }
  }
  return std::nullopt;
}

// The files of one format and fold, from train to test.
std::vector<SplitFile> split_files(const FewShotOptions& given) {
  const Setting& annotations = given.paths.annotations();
  const fs::path source = annotations.path();
  std::vector<SplitFile> files;
  if (is_directory(source)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      if (const std::optional<SplitFile> file = recognise(entry)) files.push_back(*file);
    }
  } else if (const std::optional<SplitFile> file = recognise(source)) {
    files.push_back(*file);
  }
  if (given.fold) {
    std::erase_if(files, [&](const SplitFile& file) { return file.fold != given.fold; });
    if (files.empty())
      given.options.table().at("fold").reject(
          fmt::format("{} has no list such as testlist{:02}.txt", source.string(), *given.fold));
  }
  std::ranges::sort(files, {}, [](const SplitFile& file) { return std::pair(file.ending, file.split); });
  if (!files.empty() && files.front().ending != files.back().ending) {
    const bool folds = std::ranges::any_of(files, &std::optional<int>::has_value, &SplitFile::fold);
    annotations.reject(fmt::format("{} holds both {} and {}; {}", source.string(),
                                   files.front().path.filename().string(),
                                   files.back().path.filename().string(),
                                   folds ? "set fold to choose" : "keep each format in a folder of its own"));
  }
  return files;
}

bool is_numbered(const std::string& label, Split split) {
  return label.starts_with(name_of(split)) && parse_number<int>(label.substr(name_of(split).size()));
}

// "class name/video", "test18/video" or "test18//folder/video.avi".
ListEntries read_lines(const SplitFile& file) {
  ListEntries entries;
  for (const auto& [place, text] : placed_lines(file.path)) {
    const std::string line = listed_path(text);
    const std::size_t slash = line.find('/');
    const std::size_t start = line.find_first_not_of('/', slash);
    if (slash == 0 || start == std::string::npos)
      fail<InputError>("{}: expected a class, a slash and a video, such as 'test18/195025'; found '{}'",
                       place, text);
    const std::string label = trimmed(line.substr(0, slash));
    const std::string video = trimmed(line.substr(start));
    const bool class_is_folder = start == slash + 1 && !is_numbered(label, file.split);
    entries.push_back({.place = place,
                       .path = class_is_folder ? label + '/' + video : video,
                       .label = label,
                       .split = file.split});
  }
  return entries;
}

ListEntries read_split_files(const std::vector<SplitFile>& files) {
  ListEntries entries;
  for (const SplitFile& file : files) {
    std::ranges::move(
        file.ending.ends_with(".json") ? read_trokens_ssv2(file.path, file.split) : read_lines(file),
        std::back_inserter(entries));
  }
  const auto has_number = [](const ListEntry& entry) { return is_numbered(entry.label, entry.split); };
  if (std::ranges::all_of(entries, has_number)) name_classes_by_folder(entries);
  return entries;
}

}  // namespace

Dataset read_few_shot_dataset(const Setting& settings) {
  const FewShotOptions given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const fs::path source = paths.annotations().path();
  const bool is_folder = is_directory(source);
  const fs::path videos = paths.videos_folder(is_folder ? source : source.parent_path());
  if (const std::vector<SplitFile> files = split_files(given); !files.empty()) {
    ListEntries entries = read_split_files(files);
    LabelSpellings spellings = given.spellings;
    for (ListEntry& entry : entries) entry.label = spellings.settle(entry.label, entry.place);
    return class_split_dataset(entries, source, videos);
  }

  const fs::path file = is_folder ? source / "master_few_shot.json" : source;
  const std::string extension = lower_case(file.extension().string());
  if (extension == ".csv") return class_split_dataset(read_trokens_csv(file), file, videos);
  if (extension != ".json" || !exists(file))
    paths.annotations().reject(
        fmt::format("{} is neither a folder with lists such as test.list, testlist03.txt, test_few_shot.txt "
                    "or test_few_shot.json, nor one of Trokens' CSV or JSON files",
                    source.string()));
  Dataset dataset = class_split_dataset(read_trokens_finegym(file), file, videos);
  constexpr const char* note =
      "a list in Trokens' FineGym format; it cannot be checked, since Reelmark has no fingerprint of the "
      "published one";
  dataset.split_origin = {.name = "finegym_trokens", .note = note};
  return dataset;
}

DatasetFormat few_shot_format() {
  return format_of<FewShotOptions>("few_shot", read_few_shot_dataset,
                                   "The few-shot lists of CMN, TRX, MoLo and Trokens, as published.");
}

}  // namespace reelmark::data
