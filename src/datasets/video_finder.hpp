#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <unordered_map>

#include "reelmark/support/files.hpp"

namespace reelmark {

// Finds videos by name anywhere under a folder. It lists each folder once and examines no file, since
// that would cost a round trip each on a network file system.
class VideoFinder {
 public:
  explicit VideoFinder(fs::path root);

  // The file or folder of frames that a list means by `listed`; root / listed if there is none.
  // Throws InputError, at `place`, if several fit equally well.
  fs::path find(const std::string& listed, const std::string& place) const;

 private:
  enum class Holds : std::uint8_t { nothing, frames, videos };

  Holds scan(const std::string& folder);
  Holds list(const std::string& folder);
  void add(std::string path);

  fs::path root_;
  std::unordered_multimap<std::string, std::string> paths_;  // By id, and relative to the root.
  std::map<std::pair<dev_t, ino_t>, Holds> scanned_;         // Links may lead to a folder again.
};

}  // namespace reelmark
