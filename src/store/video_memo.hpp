#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <unordered_map>

#include "reelmark/core/hash.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::store {

// Digests of a video file or a folder of frames. VideoContent and VideoTraits are stored byte for byte, so
// their layouts must not change.
struct VideoContent {
  Digest stamp;   // The digest of the paths, sizes and times, which is the memo's key.
  Digest whole;   // The digest of every byte.
  Digest sample;  // The digest of at most 4 MiB. Reelmark 0.1 used this as its cache key.
  std::uint64_t bytes = 0;
  // How many files had this sample when Reelmark 0.1 first recorded it. 0 unless this file is unchanged since
  // then.
  std::uint64_t first_copies = 0;
};

// Properties of a file or a segment that are found by reading its packets.
struct VideoTraits {
  Digest video;
  std::uint32_t is_cropped = 0;
  std::uint32_t has_variable_rate = 0;
};

// Remembers videos' digests in the cache, so that a rerun need not read the videos. The const members are
// thread-safe.
class VideoMemo {
 public:
  explicit VideoMemo(const std::filesystem::path& cache);

  // Reads the files unless they are already known. Throws if one cannot be read.
  VideoContent content_of(std::span<const std::filesystem::path> files) const;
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

  std::filesystem::path folder_;
  std::unordered_map<Digest, VideoContent> contents_;      // By stamp.
  std::unordered_map<Digest, VideoTraits> traits_;         // By video.
  std::unordered_map<Digest, FirstRecord> first_records_;  // By sample.
  std::unordered_map<Digest, UnchangedCopies> unchanged_;
};

// The digest of some files' paths, sizes and times. Throws if one is missing.
Digest stamp_of(std::span<const std::filesystem::path> files);

}  // namespace reelmark::store
