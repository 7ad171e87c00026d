#pragma once

#include <filesystem>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/hash.hpp"

namespace reelmark {

// What some files hold, and the paths, sizes and times by which that can be remembered.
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

  // From every byte.
  Identity hash(std::span<const std::filesystem::path> files) const;

  bool knows(const Digest& stamp) const { return known_.contains(stamp); }
  // Stores those that are new.
  void remember(std::span<const Identity> identities);
  // Keeps them for this process alone, and returns those that are new.
  std::vector<Identity> note(std::span<const Identity> identities);

 private:
  std::filesystem::path folder_;
  std::unordered_map<Digest, Digest> known_;
};

}  // namespace reelmark
