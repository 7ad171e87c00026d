#pragma once

#include "data/audit.hpp"

// Leaks between the videos that are scored and those that are trained on.
namespace reelmark::data {

// How one evaluation uses a dataset's videos.
struct VideoRoles {
  std::vector<std::size_t> learned;
  std::vector<std::size_t> scored;
  // Few-shot episodes draw their supports from the scored videos, so a duplicate among those is also a leak.
  // A shared source or subject is not, since episodes have those by design.
  bool in_episodes = false;

  auto operator<=>(const VideoRoles&) const = default;
};

// How many scored videos may leak before the overlap is no longer attributed to the published split.
struct PublishedOverlap {
  std::size_t copies = 0;   // With the same frames or content.
  std::size_t sources = 0;  // From the same source video.

  // Allows 1 %, which a publisher may have overlooked, and which moves a score by a point at most.
  static PublishedOverlap overlooked(std::size_t scored) {
    return {.copies = scored / 100, .sources = scored / 100};
  }
};

// The allowance for a dataset, which depends on its benchmark and the sizes of its splits.
PublishedOverlap excused_overlap(const Dataset& dataset, std::size_t scored);

struct Leaks {
  std::size_t videos = 0;         // How many scored videos leak.
  std::vector<Finding> findings;  // One for each kind of leak. An excused leak is only a note.
};

// `identities` has the digest of each video's content, or zero where that is not known.
Leaks find_leaks(const Dataset& dataset, std::span<const Digest> identities, const VideoRoles& roles,
                 const PublishedOverlap& excused);

}  // namespace reelmark::data
