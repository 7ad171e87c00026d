#include <unordered_map>
#include "data/activitynet.hpp"
#include "data/annotated.hpp"
#include "data/formats/builtin.hpp"
#include "data/json_view.hpp"
#include "data/perception_test.hpp"

namespace reelmark::data {
namespace {

const Setting* read_features_option(const Options& options, const std::string& key, const std::string& kind) {
  return options.declare(
      {.key = key,
       .help = fmt::format("Published {} features for localisation: folders with a `.npy` file for each "
                           "video, or feature files.",
                           kind),
       .values = "A path, or a list of paths",
       .is_list = true});
}

struct PerceptionOptions {
  Options options;
  DatasetPaths paths{options, "The publisher's JSON files and `*_id_list.csv` files, or folders of them.",
                     NamedVideos::help};
  const Setting* cut_frames = options.declare(
      {.key = "cut_frames",
       .help = "The `cut_frame_mapping` files, which give the frame before which a video is cut for its "
               "questions. With `false`, no video is cut.",
       .values = "A path, a list of paths, or `false`",
       .is_list = true,
       .fallback_text = "Those among the annotations"});
  const Setting* features = read_features_option(options, "features", "video");
  const Setting* sound_features = read_features_option(options, "sound_features", "audio");
};

struct ActivityNetOptions {
  Options options;
  DatasetPaths paths{options, "The publisher's JSON file, or MMAction2's files of one split each.",
                     NamedVideos::help};
  const Setting* features = read_features_option(options, "features", "video");
};

constexpr std::string_view cut_file_name = "cut_frame_mapping";

bool is_cut_file(const fs::path& file) { return file.filename().string().starts_with(cut_file_name); }

// A folder stands for those of its JSON files and lists of videos that `wanted` accepts.
std::vector<fs::path> annotation_files(const Setting& setting, bool (*wanted)(const fs::path&)) {
  std::vector<fs::path> files;
  for (const Setting& item : setting.items()) {
    if (!fs::is_directory(item.path())) {
      files.push_back(item.path());
      continue;
    }
    std::vector<fs::path> found = files_in(item.path(), ".json");
    std::ranges::copy_if(files_in(item.path(), ".csv"), std::back_inserter(found),
                         [](const fs::path& file) { return file.stem().string().ends_with("_id_list"); });
    std::ranges::copy_if(found, std::back_inserter(files), [&](const fs::path& file) {
      return !file.filename().string().starts_with('.') && wanted(file);
    });
  }
  return files;
}

std::vector<fs::path> cut_files(const PerceptionOptions& given) {
  if (const Setting* named = given.cut_frames) {
    if (!named->value.is_boolean()) return annotation_files(*named, is_cut_file);
    if (named->flag()) named->reject("expected the cut_frame_mapping files, or false to cut no video");
    return {};
  }
  std::vector<fs::path> files = annotation_files(given.paths.annotations(), is_cut_file);
  std::erase_if(files, std::not_fn(is_cut_file));
  return files;
}

// The published files also have an entry that is no video's, so only those of known videos are read.
void apply_cuts(const fs::path& file, PerceptionAnnotations& annotations) {
  const JsonFile json(file);
  std::unordered_map<std::string_view, PerceptionVideo*> videos;
  for (PerceptionVideo& video : annotations.truth.videos) videos[video.id] = &video;
  for (const auto& [id, entry] : json.root().members()) {
    if (!videos.contains(id)) continue;
    PerceptionVideo& video = *videos[id];
    annotations.lack_cut_frames.erase(video.split);
    if (entry.number() == -1) continue;
    if (entry.number() < 1) entry.reject("expected the frame to cut at, or -1");
    if (video.cut_frame.value_or(entry.whole()) != entry.whole())
      entry.reject(fmt::format("an earlier file cuts this video at frame {}", *video.cut_frame));
    video.cut_frame = entry.whole();
  }
}

// A folder without features of its own stands for its subfolders, since the publisher has one for each split.
// Those whose names start with `other_task` hold the other kind of feature.
std::vector<fs::path> feature_paths(const Setting* named, std::string_view other_task) {
  std::vector<fs::path> paths;
  for (const Setting& item : named != nullptr ? named->items() : std::vector<Setting>()) {
    const fs::path path = item.path();
    if (!fs::exists(path)) item.reject(path.string() + " does not exist");
    std::set<fs::path> found;
    if (fs::is_directory(path) && files_in(path, ".npy").empty()) {
      for (const fs::path& folder : fs::directory_iterator(path)) {
        if (!folder.filename().string().starts_with(other_task) && !files_in(folder, ".npy").empty())
          found.insert(folder);
      }
    }
    if (found.empty()) found.insert(path);
    paths.insert(paths.end(), found.begin(), found.end());
  }
  return paths;
}

Dataset read_perception_dataset(const Setting& settings) {
  const PerceptionOptions given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const auto annotations = std::make_shared<PerceptionAnnotations>();
  annotations->files = annotation_files(paths.annotations(), [](const fs::path&) { return true; });
  std::erase_if(annotations->files, is_cut_file);
  if (annotations->files.empty()) paths.annotations().reject("holds no JSON file");
  annotations->truth = read_perception_truth(annotations->files);
  annotations->features = feature_paths(given.features, "sound_localisation");
  annotations->sound_features = feature_paths(given.sound_features, "action_localisation");
  const std::vector<fs::path> cuts = cut_files(given);
  // The test split's videos are published already cut.
  if (given.cut_frames == nullptr || !given.cut_frames->value.is_boolean())
    annotations->lack_cut_frames = {Split::train, Split::val};
  for (const fs::path& file : cuts) apply_cuts(file, *annotations);
  annotations->content = content_of(annotations->files).then(content_of(cuts));

  Dataset dataset{.source = paths.annotations().items()[0].path(),
                  .benchmark = "perception_test",
                  .annotations = annotations};
  const NamedVideos named(settings);
  for (const PerceptionVideo& video : annotations->truth.videos)
    dataset.videos.push_back({.id = video.id, .path = named.find({video.id}), .split = video.split});
  return dataset;
}

Dataset read_activitynet_dataset(const Setting& settings) {
  const ActivityNetOptions given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const auto annotations = std::make_shared<ActivityNetAnnotations>();
  for (const Setting& item : paths.annotations().items()) annotations->files.push_back(item.path());
  annotations->truth = read_activitynet_truth(annotations->files);
  annotations->features = feature_paths(given.features, "sound_localisation");
  annotations->content = content_of(annotations->files);

  Dataset dataset{.source = annotations->files[0],
                  .classes = annotations->truth.classes,
                  .benchmark = "activitynet",
                  .annotations = annotations};
  const NamedVideos named(settings);
  for (const UntrimmedVideo& video : annotations->truth.videos)
    dataset.videos.push_back(
        {.id = video.id, .path = named.find({"v_" + video.id, video.id}), .split = video.split});
  return dataset;
}

}  // namespace

DatasetFormat perception_test_format() {
  return format_of<PerceptionOptions>("perception_test", read_perception_dataset,
                                      "The Perception Test's tracks, events and questions.",
                                      /*gives_labels=*/false);
}

DatasetFormat activitynet_format() {
  return format_of<ActivityNetOptions>("activitynet", read_activitynet_dataset,
                                       "ActivityNet's untrimmed videos, for temporal action localisation.",
                                       /*gives_labels=*/false);
}

}  // namespace reelmark::data
