#pragma once

#include <mutex>

#include "store/video_memo.hpp"

namespace reelmark::engine {

// Tells what videos hold while a job reads them. It reads one again only if that has been touched, or is
// this host's own copy, and then only once.
class VideoWatch {
 public:
  explicit VideoWatch(std::shared_ptr<const VideoMemo> memo) : memo_(std::move(memo)) {}

  // Of one video, as it is now. Thread-safe, and throws if it cannot be read.
  Digest content_of(const std::filesystem::path& video);

 private:
  std::shared_ptr<const VideoMemo> memo_;
  std::mutex mutex_;
  std::unordered_map<Digest, Digest> seen_;  // Contents, by stamp.
};

}  // namespace reelmark::engine
