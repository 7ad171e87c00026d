#pragma once

#include <filesystem>
#include <span>
#include <unordered_map>
#include <vector>

#include "reelmark/core/hash.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::store {

// The digest of some files' content. `stamp` is the digest of their paths, sizes and times, under which the
// content's digest is remembered.
struct Identity {
  Digest stamp;
  Digest content;
  std::size_t bytes = 0;
};

// Digests of checkpoints and other whole files, remembered in the cache so that a rerun reads none of them.
// The const members are thread-safe, and throw if a file cannot be read.
class IdentityMemo {
 public:
  explicit IdentityMemo(const std::filesystem::path& cache);

  // Hashes every byte, unless the files are already known.
  Identity hash(std::span<const std::filesystem::path> files) const;

  bool knows(const Digest& stamp) const { return known_.contains(stamp); }
  // Writes the new identities to the cache.
  void remember(std::span<const Identity> identities);
  // Keeps the identities in memory only, and returns the new ones.
  std::vector<Identity> note(std::span<const Identity> identities);

 private:
  std::filesystem::path folder_;
  std::unordered_map<Digest, Digest> known_;
};

}  // namespace reelmark::store
