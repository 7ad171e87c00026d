#pragma once

#include <map>
#include <span>
#include "reelmark/datasets/dataset.hpp"
#include "reelmark/datasets/shapes.hpp"

namespace reelmark {

struct ChoiceQuestion {
  int id = 0;
  std::string text;
  Names options;
  std::optional<int> answer;  // The test split has none.
  std::string reasoning;
  Names tags;
};

struct GroundedQuestion {
  int id = 0;
  std::string text;
  std::vector<int> answers;  // Ids among the video's objects.
  std::string area;
  std::string reasoning;
};

struct PerceptionVideo {
  std::string id;
  Split split = Split::val;
  double frame_rate = 0;  // These four are 0 in a file without metadata.
  int frames = 0;
  int height = 0;
  int width = 0;
  bool camera_moves = false;
  std::optional<int> cut_frame;  // Questions are asked of the frames before it.
  std::vector<BoxTrack> objects;
  std::vector<PointTrack> points;
  std::vector<Event> actions;
  std::vector<Event> sounds;
  bool lists_actions = false;  // Whether a file has the key, if only with an empty list.
  bool lists_sounds = false;
  std::vector<ChoiceQuestion> questions;
  std::vector<GroundedQuestion> grounded;
};

struct PerceptionTruth {
  std::vector<PerceptionVideo> videos;  // In the order of the files.
  std::map<int, std::string> action_names;
  std::map<int, std::string> sound_names;
};

// Files that hold other tasks or splits are joined. Throws InputError.
PerceptionTruth read_perception_truth(std::span<const std::filesystem::path> files);

struct PerceptionAnnotations final : Annotations {
  std::vector<std::filesystem::path> files;
  PerceptionTruth truth;  // Its videos are numbered as the dataset's.
  // Published features: a folder with a .npy for each video, or a feature file. Empty if not given.
  std::filesystem::path features;
  std::filesystem::path sound_features;
};

Dataset read_perception_dataset(const Setting& settings);

}  // namespace reelmark
