#include <unordered_map>
#include "annotated.hpp"
#include "reelmark/datasets/activitynet.hpp"
#include "reelmark/datasets/perception_test.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/json.hpp"

namespace reelmark {
namespace {

constexpr std::string_view cut_file_name = "cut_frame_mapping";

// A folder stands for its JSON files: those of cut frames, or the others.
std::vector<fs::path> json_files(const Setting& setting, bool cuts) {
  std::vector<fs::path> files;
  for (const Setting& item : setting.items()) {
    if (!fs::is_directory(item.path())) files.push_back(item.path());
    for (const fs::path& file :
         fs::is_directory(item.path()) ? files_in(item.path(), ".json") : std::vector<fs::path>()) {
      const std::string name = file.filename();
      if (!name.starts_with('.') && name.starts_with(cut_file_name) == cuts) files.push_back(file);
    }
  }
  return files;
}

std::vector<fs::path> cut_files(const Setting& settings) {
  if (const Setting* named = settings.find("cut_frames")) return json_files(*named, true);
  std::vector<fs::path> files = json_files(settings.at("annotations"), true);
  std::erase_if(files,
                [](const fs::path& file) { return !file.filename().string().starts_with(cut_file_name); });
  return files;
}

void apply_cuts(const fs::path& file, std::vector<PerceptionVideo>& videos) {
  std::unordered_map<std::string, int> cuts;
  const Json listed = read_json_object(file);
  for (const auto& [id, frame] : listed.items()) {
    if (!frame.is_number_integer() || frame == 0 || frame < -1 || frame > std::numeric_limits<int>::max())
      fail<InputError>("{}: {}: expected the frame to cut at, or -1, and found {}", file.string(), id,
                       to_text(frame));
    if (frame > 0) cuts[id] = frame;
  }
  for (PerceptionVideo& video : videos) {
    if (cuts.contains(video.id)) video.cut_frame = cuts[video.id];
  }
}

fs::path optional_path(const Setting& settings, std::string_view key) {
  const Setting* named = settings.find(key);
  if (named == nullptr) return {};
  if (!fs::exists(named->path())) named->reject(named->path().string() + " does not exist");
  return named->path();
}

}  // namespace

Dataset read_perception_dataset(const Setting& settings) {
  const auto annotations = std::make_shared<PerceptionAnnotations>();
  annotations->files = json_files(settings.at("annotations"), false);
  if (annotations->files.empty()) settings.at("annotations").reject("holds no JSON file");
  annotations->truth = read_perception_truth(annotations->files);
  annotations->features = optional_path(settings, "features");
  annotations->sound_features = optional_path(settings, "sound_features");
  const std::vector<fs::path> cuts = cut_files(settings);
  for (const fs::path& file : cuts) apply_cuts(file, annotations->truth.videos);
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
  const fs::path file = settings.at("annotations").path();
  annotations->truth = read_activitynet_truth(file);
  annotations->features = optional_path(settings, "features");
  annotations->content = content_of({&file, 1});

  Dataset dataset{.source = file,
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
