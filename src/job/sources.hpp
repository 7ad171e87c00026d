#pragma once

#include <map>

#include "reelmark/cluster/group.hpp"
#include "reelmark/datasets/published_splits.hpp"
#include "reelmark/store/identity.hpp"
#include "reelmark/support/hash.hpp"
#include "reelmark/support/stamp.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark {

// A dataset of a job, and what the run finds out about its videos.
struct Source {
  std::string name;
  Setting settings;
  Dataset dataset;
  std::optional<SplitMatch> published;
  bool holds_features = false;  // Then dataset.source is a feature file.
  std::optional<double> frame_rate;
  bool allow_damaged = false;

  std::vector<std::size_t> needed;    // Sorted.
  std::vector<Digest> identities;     // For each video; zero unless it is needed and readable.
  std::vector<std::size_t> bytes;     // Likewise.
  std::vector<Digest> file_contents;  // Likewise, but without the segment, and zero for a folder.
  const IdentityMemo* memo = nullptr;
  Stamp stamp;  // Of a feature file, from before it was first read.
  std::map<std::size_t, std::string> failures;
  std::map<std::size_t, std::uint64_t> damaged;  // Videos used in spite of damage, with their bad frames.

  VideoSource video_source(std::size_t video) const;
  // Why a video failed, with what is likely behind it in this format.
  std::string explained(const std::string& cause) const;
  // Throws InputError if it has none.
  std::filesystem::path tracks_folder() const;
};

// Checks the keys, and touches no file.
void check_dataset(const Setting& settings);
bool holds_features(const Setting& settings);
// False where the truth is boxes, times or questions.
bool gives_labels(const Setting& settings);

// Collective. With `problems`, a list's bad rows are added to it and left out, where they would be thrown.
Source open_source(const Setting& settings, const std::filesystem::path& cache, const Group& world,
                   Names* problems = nullptr);

}  // namespace reelmark
