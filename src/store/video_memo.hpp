#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <unordered_map>

#include "store/identity.hpp"

namespace reelmark::store {

// Remembers videos' digests in the cache, so that a rerun need not read the videos. The const members are
// thread-safe.
class VideoMemo {
 public:
  VideoMemo(std::filesystem::path cache, const Memos& memos);

  // Reads the files unless they are already known. Throws if one cannot be read.
  VideoContent content_of(const ListedFiles& listed) const;
  std::optional<VideoContent> recall(const Digest& stamp) const;
  std::optional<VideoTraits> traits_of(const Digest& video) const;

  // The video's cache key. It is the sample's digest if Reelmark 0.1's entries under that digest are known to
  // come from this content, and otherwise the whole digest.
  Digest cache_name(const VideoContent& content) const;

  // Keeps the records in memory only.
  void note(std::span<const VideoContent> contents, std::span<const VideoTraits> traits);
  // Writes the new records to the cache.
  void store(std::span<const VideoContent> contents, std::span<const VideoTraits> traits) const;

 private:
  // When Reelmark 0.1 first recorded a sample, and for how many files.
  struct FirstRecord {
    std::int64_t microseconds = 0;
    Digest stamp;
    std::uint64_t copies = 0;
  };
  // The files with one sample that are known to be unchanged since it was first recorded.
  struct UnchangedCopies {
    Digest whole;
    std::uint64_t copies = 0;  // How many files had the sample then.
    std::uint64_t found = 0;
    bool agree = true;
  };

  std::filesystem::path cache_;
  std::unordered_map<Digest, VideoContent> contents_;      // By stamp.
  std::unordered_map<Digest, VideoTraits> traits_;         // By video.
  std::unordered_map<Digest, FirstRecord> first_records_;  // By sample.
  std::unordered_map<Digest, UnchangedCopies> unchanged_;
};

// The sizes and times of a video's files. Throws if one is missing.
ListedFiles list_video(std::span<const std::filesystem::path> files);

}  // namespace reelmark::store
