#include "engine/video_watch.hpp"

#include "core/files.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::engine {

std::vector<fs::path> files_of_video(const fs::path& path) {
  return fs::is_directory(path) ? frame_files(path) : std::vector{path};
}

Digest VideoWatch::content_of(const fs::path& video) {
  const std::vector<fs::path> files = files_of_video(video);
  const Digest stamp = stamp_of(files);
  if (const std::optional<VideoContent> known = memo_->recall(stamp)) return known->whole;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto seen = seen_.find(stamp); seen != seen_.end()) return seen->second;
  }
  const VideoContent content = memo_->content_of(files);
  const std::scoped_lock lock(mutex_);
  return seen_[content.stamp] = content.whole;
}

}  // namespace reelmark::engine
