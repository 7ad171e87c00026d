#pragma once

#include <map>
#include <set>
#include <span>
#include "data/shapes.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

struct ChoiceQuestion {
  int id = 0;
  std::string text;
  Names options;
  std::optional<int> answer;  // The test split has none.
  std::string reasoning;
  Names tags;

  bool operator==(const ChoiceQuestion&) const = default;
};

struct GroundedQuestion {
  int id = 0;
  std::string text;
  std::vector<int> answers;  // Ids among the video's grounded objects.
  std::string area;
  std::string reasoning;

  bool operator==(const GroundedQuestion&) const = default;
};

// A task's list is empty if the video is not among those of the task.
struct PerceptionVideo {
  std::string id;
  Split split = Split::val;
  double frame_rate = 0;  // The rate, length and size are 0 in a file without metadata.
  int frames = 0;
  int height = 0;
  int width = 0;
  bool camera_moves = false;
  std::optional<int> cut_frame;  // Questions are asked of the frames before it.
  std::vector<BoxTrack> objects;
  std::vector<PointTrack> points;
  std::vector<Event> actions;
  std::vector<Event> sounds;
  bool lists_actions = false;  // Whether the video belongs to the task, even with an empty list.
  bool lists_sounds = false;
  std::vector<ChoiceQuestion> questions;
  std::vector<GroundedQuestion> grounded;
  std::vector<BoxTrack> grounded_objects;  // Object tracking has its own subset of the videos.
};

// By split and label. The challenge's files number their classes otherwise than the full splits do.
using EventNames = std::map<Split, std::map<int, std::string>>;

struct PerceptionTruth {
  std::vector<PerceptionVideo> videos;  // In the order of the files.
  EventNames action_names;              // A class that the files do not name is absent, as in sound_names.
  EventNames sound_names;
};

// Joins JSON files of any tasks and splits. A task's own file takes the place of the full split's, and a
// *_id_list.csv keeps its task to the videos that it lists. Throws InputError.
PerceptionTruth read_perception_truth(std::span<const std::filesystem::path> files);

struct PerceptionAnnotations final : Annotations {
  std::vector<std::filesystem::path> files;
  PerceptionTruth truth;  // Its videos are numbered as the dataset's.
  // The splits for which no cut frames were given.
  std::set<Split> lack_cut_frames;
  // Published features: folders with a .npy for each video, or feature files.
  std::vector<std::filesystem::path> features;
  std::vector<std::filesystem::path> sound_features;
};

}  // namespace reelmark::data
