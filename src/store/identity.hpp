#pragma once

#include <filesystem>
#include <numeric>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/files.hpp"
#include "store/memo_files.hpp"

namespace reelmark::store {

// The sizes and times of some files, and digests of their content.
struct ListedFiles {
  // Throws std::system_error. `purpose` is hashed into the stamp.
  ListedFiles(std::string_view purpose, std::span<const fs::path> files);

  std::size_t bytes() const { return std::reduce(sizes.begin(), sizes.end()); }
  // Hashes every byte.
  Digest hash() const;
  // Hashes the sizes, and at most 4 MiB spread over the files.
  Digest sample() const;
  bool sample_covers_all() const;

  std::span<const fs::path> paths;
  Digest stamp;  // The digest of the paths, sizes and times.
  std::vector<std::size_t> sizes;
  std::int64_t last_change = 0;  // The latest change time, in nanoseconds.
};

// Digests of checkpoints and other whole files, remembered in the cache so that a rerun reads none of them.
// The const members are thread-safe, and throw if a file cannot be read.
class IdentityMemo {
 public:
  explicit IdentityMemo(const std::filesystem::path& cache) : IdentityMemo(cache, read_memos(cache)) {}
  IdentityMemo(std::filesystem::path cache, const Memos& memos);

  // Hashes every byte, unless the files are already known.
  Identity hash(std::span<const std::filesystem::path> files) const;

  bool knows(const Digest& stamp) const { return known_.contains(stamp); }
  // Writes the new identities to the cache.
  void remember(std::span<const Identity> identities);
  // Keeps the identities in memory only, and returns the new ones.
  std::vector<Identity> note(std::span<const Identity> identities);

 private:
  std::filesystem::path cache_;
  std::unordered_map<Digest, Digest> known_;
};

}  // namespace reelmark::store
