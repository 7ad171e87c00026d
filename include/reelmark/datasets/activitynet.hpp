#pragma once

#include "reelmark/datasets/dataset.hpp"
#include "reelmark/datasets/shapes.hpp"

namespace reelmark {

struct UntrimmedVideo {
  std::string id;  // Without the v_ of its file's name.
  Split split = Split::val;
  double seconds = 0;  // 0 if the file does not say.
  std::vector<Event> events;
};

struct ActivityNetTruth {
  Names classes;  // Of all subsets, sorted.
  std::vector<UntrimmedVideo> videos;
};

// YouTube's id of 11 characters, without the v_ that files and toolboxes put before it.
std::string_view activitynet_id(std::string_view name);

// Throws InputError.
ActivityNetTruth read_activitynet_truth(const std::filesystem::path& file);

struct ActivityNetAnnotations final : Annotations {
  ActivityNetTruth truth;  // Its videos are numbered as the dataset's.
  // Published features: a folder with a .npy for each video, or a feature file. Empty if not given.
  std::filesystem::path features;
};

Dataset read_activitynet_dataset(const Setting& settings);

}  // namespace reelmark
