#pragma once

#include "data/audit.hpp"

// What the videos that are scored share with those that are learned from.
namespace reelmark {

// How one evaluation uses a dataset's videos.
struct VideoRoles {
  std::vector<std::size_t> learned;
  std::vector<std::size_t> scored;
  // Episodes draw their supports from the scored videos, so a copy among those leaks too. They share sources
  // and subjects by design.
  bool in_episodes = false;

  auto operator<=>(const VideoRoles&) const = default;
};

// How many scored videos may leak for that to be taken as the publisher's doing.
struct PublishedOverlap {
  std::size_t copies = 0;   // With the same frames or content.
  std::size_t sources = 0;  // From the same source video.

  // A publisher may overlook a few, and so few move a score by a point at most.
  static PublishedOverlap overlooked(std::size_t scored) {
    return {.copies = scored / 100, .sources = scored / 100};
  }
};

// Judged by the dataset's benchmark and the sizes of its splits.
PublishedOverlap excused_overlap(const Dataset& dataset, std::size_t scored);

struct Leaks {
  std::size_t videos = 0;         // Of the scored ones.
  std::vector<Finding> findings;  // One for each kind of thing that is shared: a note if that is excused.
};

// `identities` has the digest of each video's content, or zero where that is not known.
Leaks find_leaks(const Dataset& dataset, std::span<const Digest> identities, const VideoRoles& roles,
                 const PublishedOverlap& excused);

}  // namespace reelmark
