#include "engine/video_watch.hpp"

#include "core/files.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::engine {

Digest VideoWatch::content_of(const fs::path& video) {
  const std::vector<fs::path> files = fs::is_directory(video) ? frame_files(video) : std::vector{video};
  const ListedFiles listed = list_video(files);
  if (const std::optional<VideoContent> known = memo_->recall(listed.stamp)) return known->whole;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto seen = seen_.find(listed.stamp); seen != seen_.end()) return seen->second;
  }
  const VideoContent content = memo_->content_of(listed);
  const std::scoped_lock lock(mutex_);
  return seen_[content.stamp] = content.whole;
}

}  // namespace reelmark::engine
