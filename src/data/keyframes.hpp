#pragma once

#include <map>
#include "data/shapes.hpp"
#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

struct Person {
  Box box;
  std::vector<int> actions;  // From 1.
  bool is_annotated = false;
  double detected = -1;  // The detector's best score for this very box.
};

struct VideoKeyframes {
  // By timestamp: seconds for AVA, and frame numbers for UCF101-24.
  std::map<double, std::vector<Person>> keyframes;
  double first_timestamp = 0;  // The timestamp of the video's first frame.

  // Finds or adds a person. Rows with exactly the same box describe the same person.
  Person& person(double stamp, const Box& box);
};

// Who does what in some frames of each video.
struct KeyframeAnnotations final : Annotations {
  std::vector<VideoKeyframes> videos;  // Numbered as the dataset's.
  bool timestamps_are_frames = false;
  bool tests_on_truth = false;                   // There is no detector.
  std::vector<int> scored;                       // The actions that a submission has.
  std::map<Split, std::filesystem::path> truth;  // The publisher's files, where they are in AVA's form.
  std::filesystem::path label_map;
  std::map<Split, std::filesystem::path> excluded;
};

// Declares the key `boxes`. Null if the job does not give it.
const Setting* read_boxes_option(const Options& options);
// Adds the detections in the files that `boxes` names, and adds those files to the content digest.
void add_detections(const Setting& settings, const Dataset& dataset, KeyframeAnnotations& annotations);

// Appended to the error for an AVA video that is too short.
constexpr const char* cut_video_hint = "; for videos that were cut at 15:00, set starts_at = 900";

}  // namespace reelmark::data
