#pragma once

#include <unordered_map>

#include "core/files.hpp"
#include "data/labels.hpp"

namespace reelmark::data {

// Finds videos by name anywhere under a folder. It lists each folder once and never calls stat on a video,
// since each call is a round trip on a network file system. If a name is not found as it is spelt, another
// letter case or Unicode normalisation is accepted.
class VideoFinder {
 public:
  explicit VideoFinder(fs::path root);

  // The file or folder of frames that a list means by `listed`; root / listed if there is none.
  // Throws InputError, at `place`, if several fit equally well.
  fs::path find(const std::string& listed, const std::string& place) const;
  // The same, but empty if there is none.
  std::optional<fs::path> search(const std::string& listed, const std::string& place) const;
  // Like find(), for "class/video". A file of the same name in another class's folder does not match.
  fs::path find_in_class(const std::string& listed, const ClassNumbers& classes,
                         const std::string& place) const;

  // The video_id() of all that is there, sorted.
  Names ids() const;

 private:
  Names candidates(const std::string& listed) const;
  std::optional<fs::path> best_of(Names paths, const std::string& listed, const std::string& place) const;

  fs::path root_;
  std::unordered_multimap<std::string, std::string> paths_;  // By caseless id, and relative to the root.
  // The id that each path was found for, so that one video never stands in for another.
  mutable std::unordered_map<std::string, std::string> listed_as_;
};

}  // namespace reelmark::data
