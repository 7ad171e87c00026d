#include "app/features/array_rows.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <cmath>
#include <set>

#include "core/faults.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

// Every rank holds them all, in fp32.
constexpr std::size_t max_feature_values = 4'000'000'000;
constexpr std::size_t max_video_values = 500'000'000;

// One text for each row of the features.
Names column_of(const FileArray& column, const FileArray& features) {
  const std::size_t rows = features.array.shape[0];
  const std::vector<std::size_t>& shape = column.array.shape;
  // MATLAB's and SciPy's vectors are [1, N] or [N, 1].
  const bool is_vector = std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
  Names texts = is_vector && count_of(shape) == rows ? column.read_texts() : Names();
  if (texts.size() != rows) {
    column.reject(
        fmt::format("has the shape {}; expected [{}], since the features have the shape {} with a row "
                    "for each video",
                    shape, rows, features.array.shape));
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
      labels.reject(fmt::format("row {} is not one-hot; expected one class for each video", texts.size()));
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

  const auto is_number = [](const std::string& text) { return parse_number<double>(text).has_value(); };
  if (!set.roles.contains("classes") || !std::ranges::all_of(texts, is_number)) return texts;
  const Names classes = set.roles.at("classes").read_texts();
  // np.unique(labels) lists the labels themselves, which need not count from 0.
  if (std::ranges::all_of(classes, is_number)) return texts;
  if (std::set(classes.begin(), classes.end()).size() < classes.size())
    set.roles.at("classes").reject("has a name twice; expected one name for each class");
  for (std::string& text : texts) {
    if (text == "-1" || text == "nan") continue;
    const std::size_t label = parse_number<std::size_t>(text).value_or(classes.size());
    if (label >= classes.size())
      labels.reject(
          fmt::format("has {}; expected 0 to {}, for the classes that are named", text, classes.size() - 1));
    text = classes[label];
  }
  return texts;
}

// Rows with one id are the clips of one video.
void number_repeated_ids(std::vector<Video>& videos) {
  std::unordered_map<std::string, std::size_t> counts;
  for (const Video& video : videos) ++counts[video.id];
  std::unordered_map<std::string, std::size_t> seen;
  for (Video& video : videos) {
    if (counts[video.id] == 1) continue;
    if (video.group.empty()) video.group = video.id;
    video.id += fmt::format("#{}", ++seen[video.id]);
  }
}

void add_videos(const ArraySet& set, bool is_alone, std::vector<Video>& videos, std::vector<Line>& labels) {
  const FileArray& features = set.roles.at("features");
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
    // Each split may number its videos afresh.
    if (!is_alone && parse_number<std::size_t>(id)) id.insert(0, name_of(split) + '/');
    videos.push_back({.id = std::move(id), .split = split, .group = groups.empty() ? "" : groups[row]});
  }
}

}  // namespace

Dataset dataset_of(const std::vector<ArraySet>& sets, const OwnOptions& given) {
  Dataset dataset{.source = sets.back().roles.at("features").file};
  std::vector<Line> labels;
  for (const ArraySet& set : sets) {
    add_videos(set, sets.size() == 1, dataset.videos, labels);
    for (const auto& [role, found] : set.roles) spdlog::debug("the {} are {}", role, found.place());
  }
  const OwnLabels classes(labels, given);
  dataset.classes = classes.classes();
  for (std::size_t i = 0; i < labels.size(); ++i) dataset.videos[i].label = classes.number(labels[i].text);
  number_repeated_ids(dataset.videos);
  return dataset;
}

FeatureRows::FeatureRows(const Setting* channel_axis, std::string dataset_key)
    : axis_key_(std::move(dataset_key) + ".channel_axis") {
  if (channel_axis != nullptr) axis_ = channel_axis->integer(-32, -1);
}

FeatureRows::Layout FeatureRows::layout_of(const FileArray& features, std::span<const std::size_t> shape,
                                           std::size_t videos) {
  constexpr std::size_t few_channels = 64;
  const std::int64_t axes = std::ssize(shape);
  std::int64_t axis = axes + axis_.value_or(-1);
  while (!axis_ && axis > 0 && shape[axis] == 1) --axis;
  if (axis < 0) features.reject(fmt::format("has the shape {}, which is too few axes", features.array.shape));
  const auto longest = std::ranges::max_element(shape);
  if (!axis_ && shape[axis] < few_channels && *longest >= few_channels) {
    features.reject(fmt::format(
        "has the shape {}; expected the channels last. If they are the {}, set {} = {}, "
        "and if they are the {}, to {}",
        features.array.shape, *longest, axis_key_, longest - shape.end(), shape[axis], axis - axes));
  }
  const Layout layout{.channels = shape[axis], .inner = count_of(shape.subspan(axis + 1))};
  if (rows_.rows == 0) {
    rows_.columns = layout.channels;
    first_place_ = features.place();
    if (count_of(shape) > layout.channels)
      spdlog::info("{}: a video's {} values are averaged to {} channels", first_place_, shape,
                   layout.channels);
  }
  if (layout.channels != rows_.columns) {
    features.reject(
        fmt::format("has the shape {}, and so {} channels; expected {}, as in {}. {} says which axis "
                    "holds the channels",
                    features.array.shape, layout.channels, rows_.columns, first_place_, axis_key_));
  }
  if (count_of(shape) > max_video_values || rows_.rows + videos > max_feature_values / layout.channels)
    features.reject(fmt::format("is past the limit of {} values for one video, or {} for all after averaging",
                                max_video_values, max_feature_values));
  features.read_rows(0, {});
  return layout;
}

void FeatureRows::add(const FileArray& features, std::span<const float> values, Layout layout,
                      const std::string& where) {
  std::vector<double> sums(layout.channels);
  for (const float* value = values.data(); value != values.data() + values.size();) {
    for (double& sum : sums) {
      for (std::size_t i = 0; i < layout.inner; ++i) sum += *value++;
    }
  }
  if (!std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); }))
    features.reject(fmt::format("has NaN or infinity{}; expected finite features", where));
  // Extraction scripts fill an array of zeros, and leave the rows of videos that failed.
  if (values.size() > 1 && std::ranges::all_of(values, [](float value) { return value == 0; }))
    features.reject(
        fmt::format("holds only 0{}, as if that was never written; write it, or leave the video out", where));
  const std::size_t averaged = values.size() / layout.channels;
  for (const double sum : sums)
    rows_.values.push_back(static_cast<float>(sum / static_cast<double>(averaged)));
  ++rows_.rows;
}

void FeatureRows::add_each_row(const FileArray& features) {
  const std::span<const std::size_t> shape = features.array.shape;
  const Layout layout = layout_of(features, shape.subspan(1), shape[0]);
  const std::size_t row_size = count_of(shape.subspan(1));
  const std::size_t block_rows = std::max<std::size_t>(1, (std::size_t{1} << 20) / row_size);
  rows_.values.reserve(rows_.values.size() + shape[0] * layout.channels);
  for (std::size_t first = 0; first < shape[0]; first += block_rows) {
    stop_if_requested();
    std::vector<float> block(std::min(block_rows, shape[0] - first) * row_size);
    features.read_rows(first, block);
    for (std::size_t i = 0; i < block.size() / row_size; ++i)
      add(features, std::span(block).subspan(i * row_size, row_size), layout,
          fmt::format(" in row {}", first + i));
  }
}

void FeatureRows::add_whole(const FileArray& features) {
  const Layout layout = layout_of(features, features.array.shape, 1);
  std::vector<float> values(count_of(features.array.shape));
  features.read_rows(0, values);
  add(features, values, layout, "");
}

}  // namespace reelmark::app
