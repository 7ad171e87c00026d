#pragma once

#include <numeric>
#include <span>

#include "core/files.hpp"
#include "core/hash.hpp"

namespace reelmark {

// Some files as the file system describes them.
struct ListedFiles {
  // Throws std::system_error. Stamps for different purposes differ.
  ListedFiles(std::string_view purpose, std::span<const fs::path> files);

  std::size_t bytes() const { return std::reduce(sizes.begin(), sizes.end()); }
  // From every byte.
  Digest hash() const;
  // From the sizes, and at most 4 MiB spread over the files.
  Digest sample() const;
  bool sample_covers_all() const;

  std::span<const fs::path> paths;
  Digest stamp;  // Of the paths, sizes and times.
  std::vector<std::size_t> sizes;
};

}  // namespace reelmark
