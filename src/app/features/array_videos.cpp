#include "app/features/array_videos.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <cmath>
#include <set>

#include "app/features/array_files.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

// One text for each row of the features.
Names column_of(const FileArray& column, const FileArray& features) {
  const std::size_t rows = features.array.shape[0];
  const std::vector<std::size_t>& shape = column.array.shape;
  // MATLAB's and SciPy's vectors are [1, N] or [N, 1].
  const bool is_vector = std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
  Names texts = is_vector ? column.read_texts() : Names();
  if (texts.size() != rows) {
    const bool may_have_header = column.array.holds_text && texts.size() == rows + 1;
    column.reject(fmt::format(
        "has the shape {}; expected [{}], since the features have the shape {} with a row "
        "for each video{}",
        shape, rows, features.array.shape,
        may_have_header
            ? fmt::format(". If '{:.100}' is a header, call its column of labels `label`", texts[0])
            : ""));
  }
  for (std::string& text : texts) text = trimmed(text);
  return texts;
}

Names one_hot_labels(const FileArray& labels) {
  const std::size_t classes = labels.array.shape[1];
  labels.read_rows(0, {});
  std::vector<float> marks(count_of(labels.array.shape));
  labels.read_rows(0, marks);
  Names texts;
  for (std::span rest(marks); !rest.empty(); rest = rest.subspan(classes)) {
    const std::span row = rest.first(classes);
    const auto one = std::ranges::find(row, 1.0F);
    if (one == row.end() || std::ranges::count(row, 0.0F) + 1 != std::ssize(row))
      labels.reject(
          fmt::format("row {} is not one-hot; expected one class for each video. If the rows are batches, "
                      "join them with torch.cat",
                      texts.size()));
    texts.push_back(std::to_string(one - row.begin()));
  }
  return texts;
}

Names labels_in_set(const ArraySet& set) {
  const FileArray& labels = set.roles.at("labels");
  const FileArray& features = set.roles.at("features");
  const std::vector<std::size_t>& shape = labels.array.shape;
  const bool is_one_hot =
      shape.size() == 2 && shape[0] == features.array.shape[0] && shape[1] > 1 && !labels.array.holds_text;
  Names texts = is_one_hot ? one_hot_labels(labels) : column_of(labels, features);
  const auto is_fraction = [](const std::string& text) {
    const double number = parse_number<double>(text).value_or(0);
    return std::isfinite(number) && number != std::floor(number);
  };
  if (const auto odd = std::ranges::find_if(texts, is_fraction);
      labels.array.holds_floats && odd != texts.end())
    labels.reject(
        fmt::format("has {} in row {}; expected a class's number or name", *odd, odd - texts.begin()));

  constexpr std::size_t few_rows = 12;
  if (texts.size() > few_rows && labels.array.holds_text &&
      texts[0].find_first_of(",;\t") != std::string::npos &&
      std::set(texts.begin(), texts.end()).size() == texts.size())
    labels.reject(
        fmt::format("has a different line for each video, such as '{:.100}'; expected only labels, or a "
                    "header with a column `label`",
                    texts[0]));

  const auto is_number = [](const std::string& text) { return parse_number<double>(text).has_value(); };
  if (!set.roles.contains("classes") || !std::ranges::all_of(texts, is_number)) return texts;
  const Names classes = set.roles.at("classes").read_texts();
  // np.unique(labels) lists the labels themselves, which need not count from 0.
  if (std::ranges::all_of(classes, is_number)) return texts;
  if (std::set(classes.begin(), classes.end()).size() < classes.size()) {
    if (classes.size() == texts.size()) return texts;  // They are each row's class in words.
    set.roles.at("classes").reject("has a name twice; expected one name for each class");
  }
  for (std::string& text : texts) {
    if (text == "-1" || text == "nan") continue;
    const std::size_t label = parse_number<std::size_t>(text).value_or(classes.size());
    if (label >= classes.size())
      labels.reject(
          fmt::format("has {}; expected 0 to {}, for the classes that are named. To go by the numbers, set "
                      "the dataset's arrays.classes = false",
                      text, classes.size() - 1));
    text = classes[label];
  }
  return texts;
}

// Rows with one id are the clips of one video.
void number_repeated_ids(std::vector<Video>& videos, const OwnOptions& given) {
  std::unordered_map<std::string, std::size_t> counts;
  for (const Video& video : videos) ++counts[video.id];
  std::unordered_map<std::string, std::size_t> seen;
  for (Video& video : videos) {
    if (counts[video.id] == 1) continue;
    if (video.group.empty() && given.infers_groups()) video.group = video.id;
    video.id += fmt::format("#{}", ++seen[video.id]);
  }
}

// The row of the labels' file for each row of the features. Empty if the two files' ids have nothing in
// common, so that only the order can pair them.
std::vector<std::size_t> rows_by_id(const Names& ids, const FileArray& label_ids) {
  const Names listed = label_ids.read_texts();
  const auto stem = [](const std::string& id) { return std::string(video_stem(id)); };
  if (std::ranges::equal(ids, listed)) return {};
  std::multimap<std::string, std::size_t> rows;
  for (std::size_t row = 0; row < listed.size(); ++row) {
    rows.emplace(listed[row], row);
    if (stem(listed[row]) != listed[row]) rows.emplace(stem(listed[row]), row);
  }
  const auto key = [&](const std::string& id) { return rows.contains(id) ? id : stem(id); };
  if (std::ranges::none_of(ids, [&](const std::string& id) { return rows.contains(key(id)); })) return {};
  std::vector<std::size_t> order;
  for (const std::string& id : ids) {
    if (const std::size_t count = rows.count(key(id)); count != 1) {
      label_ids.reject(
          fmt::format("has the features' id '{}' {} times; expected it once. If the rows are simply in the "
                      "same order, set the dataset's arrays.ids = false",
                      id, count));
    }
    order.push_back(rows.find(key(id))->second);
  }
  return order;
}

// Puts the columns of the labels' file in the order of the features.
ArraySet joined_by_id(ArraySet set) {
  if (!set.label_ids) return set;
  const std::vector<std::size_t> order =
      rows_by_id(column_of(set.roles.at("ids"), set.roles.at("features")), *set.label_ids);
  for (auto& [role, column] : set.roles) {
    if (order.empty() || column.file != set.label_ids->file || role == "classes") continue;
    const Names texts = column_of(column, *set.label_ids);
    Names ordered;
    for (const std::size_t row : order) ordered.push_back(texts[row]);
    column.array = as_array(column.array.name, std::move(ordered));
  }
  return set;
}

// Whether its ids only count its videos, from 0 or 1.
bool counts_afresh(const ArraySet& set) {
  if (!set.roles.contains("ids")) return true;
  std::set<std::size_t> numbers;
  for (const std::string& id : set.roles.at("ids").read_texts()) {
    const std::optional<std::size_t> number = parse_number<std::size_t>(id);
    if (!number) return false;
    numbers.insert(*number);
  }
  return !numbers.empty() && *numbers.rbegin() <= numbers.size();
}

void log_roles(const ArraySet& set, const OwnOptions& given) {
  for (const auto& [role, found] : set.roles) spdlog::info("the {}: {}", role, found.place());
  if (set.split || set.roles.contains("groups") || set.roles.contains("split")) return;
  for (const FileArray& found : set.unread) {
    if (found.array.shape != std::vector{set.roles.at("features").array.shape[0]} || found.array.holds_floats)
      continue;
    spdlog::warn(
        "{} is not read. If it has each video's recording or split, name it as {}.arrays.groups or "
        "arrays.split",
        found.place(), given.options.table().key);
  }
}

void add_videos(const ArraySet& set, bool prefixes_ids, std::vector<Video>& videos,
                std::vector<Line>& labels) {
  const FileArray& features = set.roles.at("features");
  if (features.array.holds_text) features.read_rows(0, {});
  if (features.array.shape.size() < 2)
    features.reject(fmt::format("has the shape {}; expected [videos, channels]", features.array.shape));
  const auto column = [&](const std::string& role) {
    return set.roles.contains(role) ? column_of(set.roles.at(role), features) : Names();
  };
  const Names own_labels = labels_in_set(set);
  const Names ids = column("ids");
  const Names splits = column("split");
  const Names groups = column("groups");
  for (std::size_t row = 0; row < own_labels.size(); ++row) {
    const auto place = [&](const char* role) {
      return fmt::format("{}, row {}", set.roles.at(role).place(), row);
    };
    labels.push_back({.place = place("labels"), .text = own_labels[row]});
    const Split split =
        splits.empty() ? set.split.value_or(Split::test) : split_in(splits[row], "split", place("split"));
    std::string id = ids.empty() ? std::to_string(row) : ids[row];
    if (prefixes_ids) id.insert(0, name_of(split) + '/');
    videos.push_back({.id = std::move(id), .split = split, .group = groups.empty() ? "" : groups[row]});
  }
}

}  // namespace

Dataset dataset_of(const std::vector<ArraySet>& sets, const OwnOptions& given) {
  Dataset dataset{.source = sets.back().roles.at("features").file};
  std::vector<Line> labels;
  const bool all_count_afresh = std::ranges::all_of(sets, counts_afresh);
  for (const ArraySet& set : sets) {
    const bool prefixes_ids = sets.size() > 1 && (all_count_afresh || !set.roles.contains("ids"));
    add_videos(joined_by_id(set), prefixes_ids, dataset.videos, labels);
    log_roles(set, given);
  }
  const OwnLabels classes(labels, given);
  dataset.classes = classes.classes();
  for (std::size_t i = 0; i < labels.size(); ++i) dataset.videos[i].label = classes.number(labels[i].text);
  number_repeated_ids(dataset.videos, given);
  return dataset;
}

}  // namespace reelmark::app
