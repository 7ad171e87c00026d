#include "store/feature_file.hpp"

#include <fmt/ranges.h>

#include <climits>
#include <cmath>

#include "core/bytes.hpp"
#include "core/indices.hpp"
#include "core/json_checks.hpp"
#include "data/own_dataset.hpp"
#include "store/checksummed.hpp"
#include "store/hdf5.hpp"
#include "store/window_file.hpp"

namespace reelmark::store {
namespace {

constexpr const char* multi_label = "targets/multi_label";

class FeatureFile {
 public:
  FeatureFile(const fs::path& path, HighFive::File file, bool steps) : path_(path), file_(std::move(file)) {
    if (const auto format = attribute<int>("format", HighFive::DataTypeClass::Integer)) {
      require_format(path, *format, feature_file_format);
    }
    array_ = steps || (has("steps") && !has("features")) ? "steps" : "features";
    if (!has(array_) && has("windows"))
      reject("windows",
             "is for localisation; name this file in the `features` of the dataset that has the annotations");
    shape_ = get(array_).getDimensions();
    const std::size_t axes = array_ == "features" ? 2 : 3;
    if (shape_.size() < axes || shape_.size() > axes + 1 || std::ranges::count(shape_, 0) > 0)
      reject(array_, fmt::format("has shape {}; expected {}", shape_,
                                 axes == 2 ? "[N, D] or [N, views, D]" : "[N, T, D] or [N, views, T, D]"));
  }

  [[noreturn]] void reject(std::string_view name, std::string_view cause) const {
    fail<InputError>("{}: /{} {}", path_.string(), name, cause);
  }

  const HighFive::File& file() const { return file_; }
  bool has(const std::string& name) const { return file_.exist(name); }

  // Empty if it is of another type, since another program's file may use the name for anything.
  template <class Value>
  std::optional<Value> attribute(const std::string& name, HighFive::DataTypeClass type) const {
    if (!file_.hasAttribute(name)) return std::nullopt;
    const HighFive::Attribute found = file_.getAttribute(name);
    if (found.getDataType().getClass() != type || found.getSpace().getElementCount() != 1)
      return std::nullopt;
    return found.read<Value>();
  }

  Names strings(const std::string& name) const {
    const HighFive::DataSet data = get(name);
    if (data.getElementCount() > 0 && data.getDataType().getClass() == HighFive::DataTypeClass::Float)
      reject(name, "must hold strings");
    return texts_in(data);
  }

  std::vector<int> labels(std::size_t class_count) const {
    const HighFive::DataSet data = per_video("labels");
    if (data.getDataType().getClass() == HighFive::DataTypeClass::String)
      reject("labels", "must hold integers");
    std::vector<double> numbers(shape_[0]);
    data.read_raw(numbers.data(), HighFive::create_datatype<double>());
    std::vector<int> labels;
    for (const double number : numbers) {
      if (number != std::floor(number) || number < unlabelled || number >= static_cast<double>(class_count))
        reject("labels", fmt::format("has {} in row {}; expected -1 or a class from 0 to {}", number,
                                     labels.size(), class_count - 1));
      labels.push_back(static_cast<int>(number));
    }
    return labels;
  }

  // Each row's actions, which last the whole video. Numbers the classes if there are none.
  std::vector<std::vector<Action>> actions(Names& classes) const {
    const HighFive::DataSet data = get(multi_label);
    const std::vector<std::size_t> shape = data.getDimensions();
    if (shape.size() != 2 || shape[0] != shape_[0] || shape[1] == 0 ||
        (!classes.empty() && shape[1] != classes.size())) {
      reject(multi_label, fmt::format("has shape {}; expected [{}, {}]", shape, shape_[0],
                                      classes.empty() ? "C" : std::to_string(classes.size())));
    }
    if (data.getDataType().getClass() == HighFive::DataTypeClass::String)
      reject(multi_label, "must hold 0 and 1");
    while (classes.size() < shape[1]) classes.push_back(std::to_string(classes.size()));
    std::vector<float> present(data.getElementCount());
    data.read_raw(present.data(), HighFive::create_datatype<float>());
    std::vector<std::vector<Action>> actions(shape[0]);
    for (std::size_t i = 0; i < present.size(); ++i) {
      if (present[i] == 0) continue;
      const std::size_t row = i / shape[1];
      if (present[i] != 1)
        reject(multi_label, fmt::format("has {} in row {}; expected 0 or 1", present[i], row));
      actions[row].push_back({.label = static_cast<int>(i % shape[1])});
    }
    return actions;
  }

  HighFive::DataSet per_video(const std::string& name) const {
    HighFive::DataSet data = get(name);
    if (data.getElementCount() != shape_[0])
      reject(name,
             fmt::format("has {} entries, but /{} has {} rows", data.getElementCount(), array_, shape_[0]));
    return data;
  }

  std::size_t steps() const { return shape_[shape_.size() - 2]; }

  // Averages each row over its leading axes, keeping `steps` vectors.
  Matrix means(std::span<const std::size_t> rows, std::size_t steps) const {
    Matrix means(rows.size(), steps * shape_.back());
    read_rows(rows, [&](std::size_t i, std::span<const float> values) {
      average_into(values, means.row(i));
      if (!are_finite(means.row(i))) reject(array_, fmt::format("has NaN or infinity in row {}", rows[i]));
    });
    return means;
  }

  std::vector<Digest> digests(std::span<const std::size_t> rows) const {
    std::vector<Digest> digests(rows.size());
    read_rows(rows, [&](std::size_t i, std::span<const float> values) {
      if (are_finite(values)) digests[i] = digest_of(bytes_of(values));
    });
    return digests;
  }

 private:
  // Gives `take` each i with the values of rows[i], in the file's order.
  void read_rows(std::span<const std::size_t> rows,
                 const std::function<void(std::size_t, std::span<const float>)>& take) const {
    const HighFive::DataSet data = get(array_);
    const FillValue fill(data);
    const std::size_t row_size = data.getElementCount() / shape_[0];
    // A view with only a few values could be all zeros by chance, so the whole row is checked then.
    constexpr std::size_t min_view_values = 8;
    const bool has_views = shape_.size() == (array_ == "features" ? 3U : 4U);
    const std::size_t part =
        has_views && row_size / shape_[1] >= min_view_values ? row_size / shape_[1] : row_size;
    const std::size_t block_rows = std::max<std::size_t>(1, (std::size_t{1} << 20) / row_size);
    std::vector<std::size_t> order = indices_below(rows.size());
    std::ranges::sort(order, {}, [&](std::size_t i) { return rows[i]; });

    std::vector<float> block(block_rows * row_size);
    std::vector<std::size_t> offset(shape_.size());
    std::vector<std::size_t> count = shape_;
    count[0] = 0;
    for (const std::size_t i : order) {
      if (rows[i] >= offset[0] + count[0]) {
        offset[0] = rows[i];
        count[0] = std::min(block_rows, shape_[0] - rows[i]);
        data.select(offset, count).read_raw(block.data(), HighFive::create_datatype<float>());
      }
      const std::span values = std::span(block).subspan((rows[i] - offset[0]) * row_size, row_size);
      for (std::size_t first = 0; first < row_size; first += part) {
        if (!fill.fills(values.subspan(first, part))) continue;
        reject(array_, fmt::format("holds only {} in {}row {}, as if that was never written; write it, or "
                                   "leave the video out",
                                   fill.value(), part < row_size ? "a view of " : "", rows[i]));
      }
      take(i, values);
    }
  }

  static bool are_finite(std::span<const float> values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  }

  HighFive::DataSet get(const std::string& name) const {
    if (!has(name)) reject(name, "is missing");
    HighFive::DataSet data = file_.getDataSet(name);
    if (const std::string cause = why_unreadable(data); !cause.empty()) reject(name, cause);
    return data;
  }

  fs::path path_;
  HighFive::File file_;
  std::string array_;
  std::vector<std::size_t> shape_;
};

// Renumbers the labels that occur from 0, and returns their own numbers as names.
Names number_classes(std::vector<int>& labels) {
  std::map<int, int> numbers = {{unlabelled, unlabelled}};
  for (const int label : labels) numbers.emplace(label, 0);
  Names classes;
  for (auto& [label, number] : numbers) {
    if (label == unlabelled) continue;
    number = static_cast<int>(classes.size());
    classes.push_back(std::to_string(label));
  }
  for (int& label : labels) label = numbers[label];
  return classes;
}

template <class Read>
auto reading_features(const fs::path& path, Read read, bool steps = false) {
  if (!is_hdf5_file(path)) fail<InputError>("{}: not an HDF5 file", path.string());
  return reading_hdf5(path,
                      [&](HighFive::File file) { return read(FeatureFile(path, std::move(file), steps)); });
}

}  // namespace

bool is_hdf5_file(const fs::path& file) {
  const InputFile input(file);
  return input.size() >= 8 && input.read(0, 8) == "\x89HDF\r\n\x1a\n";
}

bool is_feature_file(const fs::path& file) {
  return is_regular_file(file) && is_hdf5_file(file) && reading_hdf5(file, [](const HighFive::File& opened) {
           if (opened.exist("windows") || opened.exist("steps")) return true;
           const bool has_classes_by_number =
               (opened.exist("labels") &&
                opened.getDataSet("labels").getDataType().getClass() != HighFive::DataTypeClass::String) ||
               (opened.exist("targets") && opened.getObjectType("targets") == HighFive::ObjectType::Group);
           return has_classes_by_number && opened.exist("features") && opened.exist("ids") &&
                  opened.exist("split");
         });
}

Dataset read_feature_list(const fs::path& file) {
  return reading_features(file, [&](const FeatureFile& features) {
    constexpr std::size_t max_classes = INT_MAX;
    Names classes = features.has("classes") ? features.strings("classes") : Names{};
    const std::size_t rows = features.per_video("ids").getElementCount();
    const bool is_multi_label = features.has("targets") && features.has(multi_label);
    std::vector<int> labels(rows, unlabelled);
    std::vector<std::vector<Action>> actions(rows);
    if (is_multi_label) {
      actions = features.actions(classes);
    } else {
      labels = features.labels(classes.empty() ? max_classes : classes.size());
      if (classes.empty()) classes = number_classes(labels);
    }
    features.per_video("split");
    const Names ids = features.strings("ids");
    const Names splits = features.strings("split");
    DatasetBuilder builder;
    for (std::size_t row = 0; row < ids.size(); ++row) {
      const std::optional<Split> split = parse_split(trimmed(splits[row]));
      if (!split)
        features.reject("split",
                        fmt::format("has '{}' in row {}; expected train, val or test", splits[row], row));
      builder.add({.id = ids[row], .label = labels[row], .split = *split, .actions = std::move(actions[row])},
                  fmt::format("{}: /ids row {}", file.string(), row));
    }
    Dataset dataset = builder.finish(file, classes);
    dataset.multi_label = is_multi_label;
    // An export's groups include the segments of one file, which two splits may share.
    const bool is_export =
        features.attribute<std::string>("recipe", HighFive::DataTypeClass::String).has_value();
    if (features.has("groups") && !(is_export && has_splits(dataset))) {
      features.per_video("groups");
      const Names groups = features.strings("groups");
      for (std::size_t row = 0; row < groups.size(); ++row) dataset.videos[row].group = groups[row];
    }
    if (const auto name = features.attribute<std::string>("benchmark", HighFive::DataTypeClass::String)) {
      dataset.benchmark = name->substr(0, name->find('\0'));
      dataset.fold = features.attribute<int>("fold", HighFive::DataTypeClass::Integer).value_or(1);
    }
    return dataset;
  });
}

Matrix read_mean_features(const fs::path& file, std::span<const std::size_t> rows) {
  return reading_features(file, [&](const FeatureFile& features) { return features.means(rows, 1); });
}

std::vector<Digest> row_digests(const fs::path& file, std::span<const std::size_t> rows) {
  return reading_features(file, [&](const FeatureFile& features) { return features.digests(rows); });
}

Steps read_steps(const fs::path& file, std::span<const std::size_t> rows) {
  const auto read = [&](const FeatureFile& features) {
    features.per_video("ids");
    return Steps{.values = features.means(rows, features.steps()), .count = features.steps()};
  };
  return reading_features(file, read, true);
}

Json describe_feature_file(const fs::path& file) {
  if (holds_only_windows(file)) return WindowFile(file).describe();
  const Dataset dataset = read_feature_list(file);
  Json json = {{"kind", "features"}, {"videos", dataset.videos.size()}, {"classes", dataset.classes.size()}};
  if (!dataset.benchmark.empty()) json["benchmark"] = dataset.benchmark;
  if (dataset.multi_label) json["multi_label"] = true;
  for (const Split split : {Split::train, Split::val, Split::test}) {
    json["splits"][name_of(split)] = std::ranges::count(dataset.videos, split, &Video::split);
  }
  return reading_features(file, [&](const FeatureFile& features) {
    json["failed"] = features.has("failed") ? features.strings("failed") : Names{};
    for (const char* array : {"features", "steps"}) {
      if (features.has(array)) json[array] = features.file().getDataSet(array).getDimensions();
    }
    if (features.file().hasAttribute("recipe")) {
      const auto text = features.file().getAttribute("recipe").read<std::string>();
      require_valid_json(text, file.string());
      json["recipe"] = Json::accept(text) ? Json::parse(text) : Json(text);
    }
    return json;
  });
}

}  // namespace reelmark::store
