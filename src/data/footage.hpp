#pragma once

#include <unordered_map>

#include "data/dataset.hpp"

namespace reelmark {

// The stretches of files that some videos cover. One file may be listed under two ids.
class Footage {
 public:
  // The video must outlive this.
  void add(const Video& video) {
    if (!video.path.empty()) videos_[video.path.lexically_normal().string()].push_back(&video);
  }

  // An added video that shows some of the same frames, or null.
  const Video* overlapping(const Video& video) const {
    const auto found = videos_.find(video.path.lexically_normal().string());
    if (found == videos_.end()) return nullptr;
    for (const Video* other : found->second) {
      if (other->segment.start < video.segment.end && video.segment.start < other->segment.end) return other;
    }
    return nullptr;
  }

 private:
  std::unordered_map<std::string, std::vector<const Video*>> videos_;
};

}  // namespace reelmark
