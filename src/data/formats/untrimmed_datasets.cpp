#include <unordered_map>
#include "data/annotated.hpp"
#include "data/activitynet.hpp"
#include "data/json_view.hpp"
#include "data/perception_test.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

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

std::vector<fs::path> cut_files(const Setting& settings) {
  if (const Setting* named = settings.find("cut_frames")) {
    if (!named->value.is_boolean()) return annotation_files(*named, is_cut_file);
    if (named->flag()) named->reject("expected the cut_frame_mapping files, or false to cut no video");
    return {};
  }
  std::vector<fs::path> files = annotation_files(settings.at("annotations"), is_cut_file);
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
std::vector<fs::path> feature_paths(const Setting& settings, std::string_view key,
                                    std::string_view other_task) {
  const Setting* named = settings.find(key);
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

}  // namespace

Dataset read_perception_dataset(const Setting& settings) {
  const auto annotations = std::make_shared<PerceptionAnnotations>();
  annotations->files = annotation_files(settings.at("annotations"), [](const fs::path&) { return true; });
  std::erase_if(annotations->files, is_cut_file);
  if (annotations->files.empty()) settings.at("annotations").reject("holds no JSON file");
  annotations->truth = read_perception_truth(annotations->files);
  annotations->features = feature_paths(settings, "features", "sound_localisation");
  annotations->sound_features = feature_paths(settings, "sound_features", "action_localisation");
  const std::vector<fs::path> cuts = cut_files(settings);
  // The test split's videos are published already cut.
  if (const Setting* named = settings.find("cut_frames"); named == nullptr || !named->value.is_boolean())
    annotations->lack_cut_frames = {Split::train, Split::val};
  for (const fs::path& file : cuts) apply_cuts(file, *annotations);
  annotations->content = content_of(annotations->files).then(content_of(cuts));

  Dataset dataset{.source = settings.at("annotations").items()[0].path(),
                  .benchmark = "perception_test",
                  .annotations = annotations};
  const NamedVideos named(settings);
  for (const PerceptionVideo& video : annotations->truth.videos)
    dataset.videos.push_back({.id = video.id, .path = named.find({video.id}), .split = video.split});
  return dataset;
}

Dataset read_activitynet_dataset(const Setting& settings) {
  const auto annotations = std::make_shared<ActivityNetAnnotations>();
  for (const Setting& item : settings.at("annotations").items()) annotations->files.push_back(item.path());
  annotations->truth = read_activitynet_truth(annotations->files);
  annotations->features = feature_paths(settings, "features", "sound_localisation");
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

}  // namespace reelmark
