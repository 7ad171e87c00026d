#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "reelmark/core/hash.hpp"

// A job lists each folder of frames once, when it hashes the frames. What it saw is kept here, so that
// reading a clip costs only the clip's frames, however large the folder is.
namespace reelmark::video {

// File names that differ only in an evenly rising number.
struct FrameSequence {
  std::string name(std::size_t frame) const;

  std::string prefix;
  std::string suffix;
  std::size_t digits = 0;  // Shorter numbers are padded with zeros.
  std::uint64_t first = 0;
  std::uint64_t step = 1;
  std::size_t frames = 0;
};

// Empty unless a sequence gives exactly these names, in this order.
std::optional<FrameSequence> sequence_of(std::span<const std::filesystem::path> files);

// Adding, removing or renaming a file changes its folder's version.
struct FolderVersion {
  bool operator==(const FolderVersion&) const = default;

  std::uint64_t inode = 0;
  std::int64_t changed = 0;  // In nanoseconds.
};

// Empty unless it is a folder.
std::optional<FolderVersion> folder_version(const std::filesystem::path& folder);

struct FolderSnapshot {
  // False if the folder had changed so recently that a further change might get the same time.
  bool was_settled_at(std::chrono::system_clock::time_point time) const;

  FolderVersion version;         // From before the folder was listed.
  std::int64_t last_change = 0;  // The latest change time of any frame, in nanoseconds.
  std::optional<FrameSequence> sequence;
  Digest content;
};

// A folder's snapshot, for as long as no change has been seen. The methods are thread-safe.
class KnownFolder {
 public:
  explicit KnownFolder(FolderSnapshot seen) : snapshot(std::move(seen)) {}

  // Null if the folder has no snapshot, or has changed since.
  static std::shared_ptr<KnownFolder> find(const std::filesystem::path& folder);
  // Call it while no thread of the job reads the folder.
  static void set(const std::filesystem::path& folder, const std::optional<FolderSnapshot>& snapshot);

  // Call it after reading a frame. If that has changed, the snapshot is given up.
  void check_frame(const std::filesystem::path& file);

  const FolderSnapshot snapshot;

 private:
  std::atomic<bool> has_changed_ = false;
};

}  // namespace reelmark::video
