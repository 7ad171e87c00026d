#pragma once

#include <array>
#include "data/json_view.hpp"
#include "data/perception_test.hpp"

// Reads single files of the Perception Test. read_perception_truth() joins them.
namespace reelmark::data {

// The tasks' keys in the annotations. They are also in the names of the tasks' own files.
constexpr std::string_view objects_key = "object_tracking";
constexpr std::string_view points_key = "point_tracking";
constexpr std::string_view actions_key = "action_localisation";
constexpr std::string_view sounds_key = "sound_localisation";
constexpr std::string_view choices_key = "mc_question";
constexpr std::string_view grounded_key = "grounded_question";
constexpr std::array perception_keys = {objects_key, points_key,  actions_key,
                                        sounds_key,  choices_key, grounded_key};

using TaskKeys = std::set<std::string_view>;

struct PerceptionFile {
  struct Entry {
    PerceptionVideo video;
    bool has_metadata = false;
    TaskKeys tasks;  // The tasks for which it has a list, even an empty one.
    std::map<int, std::string> action_names;
    std::map<int, std::string> sound_names;
  };

  std::filesystem::path path;
  std::string_view own_task;  // Empty if it is a full split's file, of several tasks.
  std::vector<Entry> entries;
};

// The videos that a challenge takes from a split.
struct VideoIdList {
  std::filesystem::path path;
  TaskKeys tasks;
  Split split = Split::val;
  std::set<std::string> ids;
};

// Both throw InputError.
PerceptionFile read_perception_file(const std::filesystem::path& path);
VideoIdList read_video_id_list(const std::filesystem::path& path);

// Tracks as the Perception Test's annotations and submissions both have them. These throw InputError.
BoxTrack box_track_in(const JsonView& entry);
PointTrack point_track_in(const JsonView& entry);

}  // namespace reelmark::data
