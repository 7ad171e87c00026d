#include "store/video_memo.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace reelmark::store {
namespace {

// A later copy that kept its modification time counts as unchanged. A file that was changed in place does
// not, even if its modification time was restored.
bool is_unchanged_since(const fs::path& file, std::int64_t microseconds) {
  struct statx status{};
  if (::statx(AT_FDCWD, file.c_str(), 0, STATX_MTIME | STATX_CTIME | STATX_BTIME, &status) != 0) return false;
  const auto is_earlier = [&](const statx_timestamp& time) {
    return time.tv_sec * 1'000'000 + time.tv_nsec / 1000 < microseconds;
  };
  const bool is_later_copy = (status.stx_mask & STATX_BTIME) != 0 && !is_earlier(status.stx_btime);
  return is_earlier(status.stx_ctime) || (is_later_copy && is_earlier(status.stx_mtime));
}

}  // namespace

VideoMemo::VideoMemo(fs::path cache, const Memos& memos) : cache_(std::move(cache)) {
  note(memos.records.videos, memos.records.traits);
  for (const auto& [written, identities] : memos.dated) {
    for (const Identity& identity : identities) {
      FirstRecord& first =
          first_records_.try_emplace(identity.content, written, identity.stamp).first->second;
      if (first.microseconds == written) ++first.copies;
    }
  }
}

std::optional<VideoContent> VideoMemo::recall(const Digest& stamp) const {
  const auto known = contents_.find(stamp);
  return known != contents_.end() ? std::optional(known->second) : std::nullopt;
}

VideoContent VideoMemo::content_of(const ListedFiles& listed) const {
  if (const std::optional<VideoContent> known = recall(listed.stamp)) return *known;
  VideoContent content{.stamp = listed.stamp, .sample = listed.sample(), .bytes = listed.bytes()};
  content.whole = listed.sample_covers_all() ? content.sample : listed.hash();
  if (const auto seen = first_records_.find(content.sample);
      seen != first_records_.end() && content.whole != content.sample) {
    const FirstRecord& first = seen->second;
    const auto is_unchanged = [&](const fs::path& file) {
      return is_unchanged_since(file, first.microseconds);
    };
    if (first.stamp == listed.stamp || std::ranges::all_of(listed.paths, is_unchanged))
      content.first_copies = first.copies;
  }
  return content;
}

std::optional<VideoTraits> VideoMemo::traits_of(const Digest& video) const {
  const auto known = traits_.find(video);
  return known != traits_.end() ? std::optional(known->second) : std::nullopt;
}

// If several files shared the sample, any of them may have been the one that was decoded. The old entries are
// reused only if all those files have been found again and have the same content.
Digest VideoMemo::cache_name(const VideoContent& content) const {
  const auto found = unchanged_.find(content.sample);
  if (found == unchanged_.end()) return content.whole;
  const UnchangedCopies& unchanged = found->second;
  return unchanged.agree && unchanged.whole == content.whole && unchanged.found >= unchanged.copies
             ? content.sample
             : content.whole;
}

void VideoMemo::note(std::span<const VideoContent> contents, std::span<const VideoTraits> traits) {
  for (const VideoContent& content : contents) {
    if (!content.whole || !contents_.emplace(content.stamp, content).second || content.first_copies == 0)
      continue;
    UnchangedCopies& unchanged =
        unchanged_.try_emplace(content.sample, content.whole, content.first_copies).first->second;
    unchanged.agree &= unchanged.whole == content.whole;
    ++unchanged.found;
  }
  for (const VideoTraits& each : traits) {
    if (each.video) traits_.emplace(each.video, each);
  }
}

void VideoMemo::store(std::span<const VideoContent> contents, std::span<const VideoTraits> traits) const {
  std::vector<VideoContent> new_contents;
  std::ranges::copy_if(contents, std::back_inserter(new_contents), [&](const VideoContent& content) {
    return content.whole && !contents_.contains(content.stamp);
  });
  std::vector<VideoTraits> new_traits;
  std::ranges::copy_if(traits, std::back_inserter(new_traits),
                       [&](const VideoTraits& each) { return each.video && !traits_.contains(each.video); });
  write_memo(cache_, {.videos = std::move(new_contents), .traits = std::move(new_traits)});
}

ListedFiles list_video(std::span<const fs::path> files) { return {"sample", files}; }

}  // namespace reelmark::store
