#pragma once

#include <span>
#include "data/dataset_paths.hpp"
#include "data/video_finder.hpp"

namespace reelmark::data {

// Helpers for the formats whose ground truth is not a label for each video.

Digest content_of(std::span<const fs::path> files);

// The videos under the folder `videos`. Baselines and published features need none, so it may be left out.
class NamedVideos {
 public:
  // The manual's line for that key.
  static constexpr const char* help =
      "The folder under which videos, or folders of frames, are found by name. An evaluation that opens no "
      "video does not need it.";

  explicit NamedVideos(const Setting& settings);

  // The path of the first of `names` that exists, or else the path that the first name would have.
  fs::path find(const Names& names) const;

 private:
  std::string place_;
  std::optional<VideoFinder> finder_;
};

}  // namespace reelmark::data
