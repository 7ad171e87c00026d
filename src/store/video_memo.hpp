#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/hash.hpp"

namespace reelmark {

// What a video's file, or a folder's frames, hold. These two structs are stored as they are.
struct VideoContent {
  Digest stamp;   // Of the paths, sizes and times, by which it is remembered.
  Digest whole;   // From every byte.
  Digest sample;  // From at most 4 MiB. Reelmark 0.1 stored its work under this.
  std::uint64_t bytes = 0;
  // If that release first met the sample in these very bytes, in how many files it did so. Otherwise 0.
  std::uint64_t first_copies = 0;
};

// What the packets of a file, or of one segment, show.
struct VideoTraits {
  Digest video;
  std::uint32_t is_cropped = 0;
  std::uint32_t has_variable_rate = 0;
};

// Remembers in the cache what videos hold, so that a rerun reads none of them. The const members are
// thread-safe.
class VideoMemo {
 public:
  explicit VideoMemo(const std::filesystem::path& cache);

  // Reads the files unless it knows them. Throws if one cannot be read.
  VideoContent content_of(std::span<const std::filesystem::path> files) const;
  std::optional<VideoContent> recall(const Digest& stamp) const;
  std::optional<VideoTraits> traits_of(const Digest& video) const;

  // What the cache's entries for this content are stored under: its sample, where those under the sample are
  // known to have come from it, and otherwise its whole hash.
  Digest cache_name(const VideoContent& content) const;

  // Keeps them for this process.
  void note(std::span<const VideoContent> contents, std::span<const VideoTraits> traits);
  // Writes those that it does not know to the cache.
  void store(std::span<const VideoContent> contents, std::span<const VideoTraits> traits) const;

 private:
  // When a sample was first recorded.
  struct FirstSight {
    std::int64_t microseconds = 0;
    Digest stamp;
    std::uint64_t copies = 0;
  };
  // The files that are known to be as they were then.
  struct Heirs {
    Digest whole;
    std::uint64_t copies = 0;  // How many there were.
    std::uint64_t found = 0;
    bool agree = true;
  };

  std::filesystem::path folder_;
  std::unordered_map<Digest, VideoContent> contents_;    // By stamp.
  std::unordered_map<Digest, VideoTraits> traits_;       // By video.
  std::unordered_map<Digest, FirstSight> first_sights_;  // These two, by sample.
  std::unordered_map<Digest, Heirs> heirs_;
};

// Of the paths, sizes and times of some files. Throws if one of them is gone.
Digest stamp_of(std::span<const std::filesystem::path> files);

}  // namespace reelmark
