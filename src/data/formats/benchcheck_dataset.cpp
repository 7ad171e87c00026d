#include <cmath>
#include "core/json_lines.hpp"
#include "data/annotated.hpp"
#include "data/formats/builtin.hpp"
#include "data/question_set.hpp"

namespace reelmark::data {
namespace {

constexpr std::size_t max_options = 26;
constexpr double max_item_seconds = 1e6;

// Removes prefixes such as "A." from the options. The prompt adds its own, and these would reveal the
// original order after a permutation.
void strip_labels(Names& options) {
  Names texts;
  for (const std::string& option : options) {
    const char letter = static_cast<char>('A' + texts.size());
    for (const std::string& label : {fmt::format("{}.", letter), fmt::format("{})", letter),
                                     fmt::format("{}:", letter), fmt::format("({})", letter)}) {
      if (option.starts_with(label) && option != label) texts.push_back(trimmed(option.substr(label.size())));
    }
  }
  if (texts.size() == options.size()) options = texts;
}

class ItemLine {
 public:
  ItemLine(const Json& object, const std::string& place) : object_(object), place_(place) {}

  Item read() const {
    Item item{.id = required("item_id"),
              .benchmark = text("benchmark"),
              .group = group(),
              .question = required("question"),
              .options = options(),
              .video_id = text("video_id"),
              .path = listed_path(text("video")),
              .seconds = seconds(),
              .is_reversed = field("reversed_clip") == true,
              .licence = text("license"),
              .source_version = text("source_version")};
    if (!field("reversed_clip").is_null() && !field("reversed_clip").is_boolean())
      reject("reversed_clip", "true or false");
    item.answer = answer(item.options);
    strip_labels(item.options);
    if (item.video_id.empty())
      item.video_id =
          item.path.empty() ? item.id : std::filesystem::path(item.path).replace_extension().string();
    return item;
  }

 private:
  Json field(const char* key) const { return object_.value(key, Json()); }

  [[noreturn]] void reject(const char* key, std::string_view expected) const {
    fail<InputError>("{}: '{}' is {:.200}; expected {}", place_, key,
                     field(key).is_null() ? "missing" : to_text(field(key)), expected);
  }

  std::string text(const char* key) const {
    if (field(key).is_structured()) reject(key, "text");
    return field(key).is_null() ? "" : to_plain_text(field(key));
  }

  std::string required(const char* key) const {
    if (trimmed(text(key)).empty()) reject(key, "text");
    return text(key);
  }

  // The published names may be written as titles.
  std::string group() const {
    std::string plain = lower_case(trimmed(text("capability_group")));
    std::ranges::replace_if(plain, [](char mark) { return mark == ' ' || mark == '-' || mark == '/'; }, '_');
    return std::ranges::count(capability_groups(), plain) > 0 ? plain : text("capability_group");
  }

  double seconds() const {
    const std::optional<double> value =
        text("duration_s").empty() ? 0 : parse_number<double>(text("duration_s"));
    if (!value || !(*value >= 0) || *value > max_item_seconds)
      reject("duration_s", "seconds, up to a million");
    return *value;
  }

  Names options() const {
    const Json listed = field("options");
    const auto is_text = [](const Json& option) { return option.is_string() || option.is_number(); };
    if (!listed.is_array() || listed.size() < 2 || listed.size() > max_options ||
        !std::ranges::all_of(listed, is_text))
      reject("options", fmt::format("a list of 2 to {} texts", max_options));
    Names texts;
    for (const Json& option : listed) texts.push_back(to_plain_text(option));
    return texts;
  }

  std::size_t answer(const Names& options) const {
    const std::string given = trimmed(text("answer"));
    const std::size_t by_text = std::ranges::find(options, given, trimmed) - options.begin();
    const std::size_t by_letter = given.size() == 1 && given[0] >= 'A' ? given[0] - 'A' : options.size();
    const bool is_text = by_text < options.size();
    const bool is_letter = by_letter < options.size();
    if (field("answer_idx").is_null()) {
      if (field("answer").is_number())
        reject("answer_idx", "it, as a number may be an option's text or its place");
      if (!is_text && !is_letter) reject("answer", "an option's letter or text, as there is no answer_idx");
      if (is_text && is_letter && by_text != by_letter)
        reject("answer_idx", "it, as the answer is one option's letter and another's text");
      return is_text ? by_text : by_letter;
    }
    const double place = parse_number<double>(text("answer_idx")).value_or(-1);  // pandas writes 2.0.
    if (!(place >= 0) || place >= static_cast<double>(options.size()) || place != std::floor(place))
      reject("answer_idx", fmt::format("0 to {}, as options count from 0", options.size() - 1));
    const auto index = static_cast<std::size_t>(place);
    const bool names_an_option = is_letter || (is_text && !parse_number<double>(given));
    // BenchCheck's own items have attack_pct, and its scorer goes by answer_idx alone.
    if (names_an_option && by_letter != index && trimmed(options[index]) != given &&
        field("attack_pct").is_null())
      reject("answer", fmt::format("'{}', since answer_idx counts from 0; remove the one that is wrong",
                                   options[index]));
    return index;
  }

  const Json& object_;
  const std::string& place_;
};

struct BenchCheckOptions {
  Options options;
  DatasetPaths paths{options, "The download's folder, or one or more files of JSON lines.",
                     "The folder that the items' paths are relative to. By default it is the file's folder,"
                     " or its parent if that folder is named `items`."};
};

Dataset read_benchcheck_dataset(const Setting& settings) {
  const DatasetPaths paths = BenchCheckOptions{Options(settings)}.paths;
  const auto set = std::make_shared<QuestionSet>();
  std::vector<fs::path> folders;
  for (const Setting& named : paths.annotations().items()) {
    const fs::path& file = set->files.emplace_back(
        fs::is_directory(named.path()) ? named.path() / "items/meta_benchmark.jsonl" : named.path());
    const fs::path parent = fs::absolute(file).lexically_normal().parent_path();
    folders.push_back(paths.videos_folder(parent.filename() == "items" ? parent.parent_path() : parent));
  }
  set->items = read_items(set->files);
  set->content = content_of(set->files);

  Dataset dataset{.source = set->files[0], .annotations = set};
  std::map<fs::path, std::size_t> places;
  for (Item& item : set->items) {
    if (item.path.empty())
      fail<InputError>("{}: {}: 'video' is missing", set->files[item.file].string(), item.id);
    const auto [place, is_new] = places.emplace(folders[item.file] / item.path, dataset.videos.size());
    if (is_new) dataset.videos.push_back({.id = item.path, .path = place->first});
    item.video = place->second;
  }
  return dataset;
}

}  // namespace

const Names& capability_groups() {
  static const Names groups = {"perception", "temporal", "spatial_physical", "reasoning_knowledge"};
  return groups;
}

std::vector<Item> read_items(std::span<const std::filesystem::path> files) {
  std::vector<Item> items;
  std::unordered_map<std::string, std::string> places;
  for (const std::filesystem::path& file : files) {
    const std::size_t before = items.size();
    read_json_lines(file, [&](const Json& object, const std::string& place) {
      Item& item = items.emplace_back(ItemLine(object, place).read());
      if (const auto [first, is_new] = places.emplace(item.id, place); !is_new)
        fail<InputError>("{}: the item_id '{}' is also at {}", place, item.id, first->second);
      if (item.benchmark.empty()) item.benchmark = file.stem();
      item.file = &file - files.data();
    });
    if (items.size() == before) fail<InputError>("{}: holds no item", file.string());
  }
  return items;
}

DatasetFormat benchcheck_format() {
  return format_of<BenchCheckOptions>("benchcheck", read_benchcheck_dataset,
                                      "Multiple-choice questions about videos, in BenchCheck's form.",
                                      /*gives_labels=*/false);
}

}  // namespace reelmark::data
