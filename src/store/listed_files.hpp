#pragma once

#include <numeric>
#include <span>

#include "core/files.hpp"
#include "reelmark/core/hash.hpp"
#include "reelmark/core/layers.hpp"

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
};

}  // namespace reelmark::store
