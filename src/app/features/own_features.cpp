#include "app/features/own_features.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "app/features/array_rows.hpp"
#include "app/features/array_videos.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "data/class_folders.hpp"
#include "data/dataset_paths.hpp"
#include "data/own_lists.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_file.hpp"

namespace reelmark::app {
namespace {

struct FeatureOptions {
  Options options;
  DatasetPaths paths{options,
                     "One or more files with features and labels. Where each video has a file of its own, "
                     "their folder of class folders, or one or more lists of them.",
                     "The folder that a list's paths are relative to. By default it is the list's own."};
  Setting arrays = read_arrays_option(options);
  const Setting* channel_axis = options.declare(
      {.key = "channel_axis",
       .help = "The axis of the features' channels, counted from the end. A video's other axes are averaged.",
       .values = "A negative whole number",
       .fallback_text = "The last that is longer than 1"});
  Setting columns = read_columns_option(options);
  const Setting* class_level = declare_class_level(options);
  OwnOptions own{options};
};

bool has_file_for_each_video(const Setting& settings) {
  return std::ranges::none_of(settings.at("annotations").items(), [](const Setting& item) {
    const fs::path file = item.path();
    return is_regular_file(file) && (has_array_extension(file.string()) || is_hdf5_file(file));
  });
}

Dataset list_video_files(const FeatureOptions& given) {
  const Setting& annotations = given.paths.annotations();
  const fs::path first = annotations.items()[0].path();
  if (annotations.items().size() == 1 && is_directory(first))
    return read_class_folders(FileTree(first), Items::features, given.class_level, given.own);
  Dataset dataset = read_csv_dataset(given.options.table());
  for (const Video& video : dataset.videos) {
    if (!video.segment.whole() || !has_array_extension(video.path.string()))
      annotations.reject(
          fmt::format("found '{}'; expected a whole file of features, such as a .npy or .pt file", video.id));
  }
  return dataset;
}

std::vector<ArraySet> open_array_sets(const FeatureOptions& given) {
  std::vector<FileArray> arrays;
  for (const Setting& file : given.paths.annotations().items())
    std::ranges::move(arrays_in(file.path()), std::back_inserter(arrays));
  return array_sets(arrays, given.arrays);
}

Dataset read_feature_dataset(const Setting& settings) {
  const FeatureOptions given{Options(settings)};
  if (const std::optional<fs::path> file = feature_file_of(settings)) {
    Dataset dataset = read_feature_list(*file);
    merge_respelt_classes(dataset, settings);
    if (!dataset.multi_label && dataset.benchmark.empty()) return with_groups_and_splits(dataset, given.own);
    for (const Setting* key : {given.own.scored_split, given.own.group_pattern}) {
      if (key != nullptr && key->value != "test")
        key->reject("does not apply to a published dataset, or to one with several labels for a video");
    }
    return dataset;
  }
  if (!has_file_for_each_video(settings))
    return with_groups_and_splits(dataset_of(open_array_sets(given), given.own), given.own);
  Dataset dataset = list_video_files(given);
  // A row of features is known by its id, from which UCF's groups are read too.
  for (Video& video : dataset.videos) {
    video.path.clear();
    if (has_array_extension(video.id)) video.id.erase(video.id.rfind('.'));
  }
  DatasetBuilder builder;
  for (const Video& video : dataset.videos) builder.add(video, dataset.source.string());
  return dataset;
}

}  // namespace

DatasetFormat features_format() {
  return {.name = "features",
          .summary = "Features from `reelmark extract` or from another program. It takes no model.",
          .schema = schema_of<FeatureOptions>(),
          .read = read_feature_dataset};
}

std::optional<fs::path> feature_file_of(const Setting& settings) {
  const std::vector<Setting> files = settings.at("annotations").items();
  const bool is_plain = settings.find("arrays") == nullptr && settings.find("channel_axis") == nullptr;
  if (files.size() > 1 || !is_plain || !is_feature_file(files[0].path())) return std::nullopt;
  return files[0].path();
}

Matrix read_own_features(const Setting& settings) {
  const FeatureOptions given{Options(settings)};
  FeatureRows rows(given.channel_axis, settings.key);
  if (!has_file_for_each_video(settings)) {
    for (const ArraySet& set : open_array_sets(given)) rows.add_each_row(set.roles.at("features"));
    return std::move(rows).matrix();
  }
  const Dataset dataset = list_video_files(given);
  Progress progress("reading features", "files", dataset.videos.size());
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) {
    stop_if_requested();
    rows.add_whole(features_among(arrays_in(dataset.videos[i].path), given.arrays));
    progress.update(i + 1, "");
  }
  return std::move(rows).matrix();
}

}  // namespace reelmark::app
