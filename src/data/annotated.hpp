#pragma once

#include <span>
#include "data/dataset.hpp"
#include "data/video_finder.hpp"

namespace reelmark {

// What the formats share whose truth is not a label for each video.

Digest content_of(std::span<const fs::path> files);

// The videos under the folder `videos`. Baselines and published features need none, so it may be left out.
class NamedVideos {
 public:
  explicit NamedVideos(const Setting& settings);

  // Under the first of the names that is there, or else where the first would be.
  fs::path find(const Names& names) const;

 private:
  std::string place_;
  std::optional<VideoFinder> finder_;
};

}  // namespace reelmark
