#pragma once

#include <filesystem>
#include <vector>

#include "reelmark/core/hash.hpp"
#include "reelmark/core/layers.hpp"

// The files in a cache's `identities` folder. Their records are stored byte for byte, so the layouts must not
// change.
namespace reelmark::store {

// The digest of some files' content. `stamp` is the digest of their paths, sizes and times, under which the
// content's digest is remembered.
struct Identity {
  Digest stamp;
  Digest content;
  std::size_t bytes = 0;
};

// Digests of a video file or a folder of frames.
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

struct MemoRecords {
  std::vector<Identity> identities;
  std::vector<VideoContent> videos;
  std::vector<VideoTraits> traits;
};

struct Memos {
  // A memo that Reelmark 0.1 may have written. Its time tells which videos are unchanged since.
  struct Dated {
    std::int64_t microseconds = 0;
    std::vector<Identity> identities;
  };

  std::vector<Dated> dated;  // The oldest comes first.
  MemoRecords records;       // Of all the other memos.
};

// Writes nothing if there are no records.
void write_memo(const std::filesystem::path& cache, const MemoRecords& records);

// One rank calls this for its job. If it finds many memos, it replaces them with one. Other jobs may read,
// write and merge memos at the same time.
Memos read_memos(const std::filesystem::path& cache);

}  // namespace reelmark::store
