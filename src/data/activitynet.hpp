#pragma once

#include <span>
#include "data/shapes.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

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

// Reads the publisher's file, or joins MMAction2's files of one split each. If a file gives its videos no
// subset, they are in the split `unmarked`, or else in the split that its name gives. Throws InputError.
ActivityNetTruth read_activitynet_truth(std::span<const std::filesystem::path> files,
                                        std::optional<Split> unmarked = {});

struct ActivityNetAnnotations final : Annotations {
  ActivityNetTruth truth;  // Its videos are numbered as the dataset's.
  std::vector<std::filesystem::path> files;
  // Published features: folders with a .npy for each video, or feature files.
  std::vector<std::filesystem::path> features;
};

}  // namespace reelmark::data
