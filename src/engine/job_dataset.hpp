#pragma once

#include <set>

#include "core/file_stat.hpp"
#include "data/published_splits.hpp"
#include "engine/video_watch.hpp"
#include "reelmark/engine/graph.hpp"

namespace reelmark::engine {

// A dataset of a job, and what the run finds out about its videos.
struct JobDataset {
  // What identifying a video finds. All is zero unless the video is needed and readable.
  struct Identity {
    Digest key;      // What the cache stores its work under.
    Digest content;  // The same in every cache, unlike the keys that Reelmark 0.1 gave.
    Digest file;     // Of the whole file, whatever the segment.
    std::size_t bytes = 0;
    bool has_variable_rate = false;
  };

  bool holds_features() const { return read_features != nullptr; }
  // The cache's key for what is made from frames that are chosen with this timing.
  Digest key(std::size_t video, Timing timing) const;
  // A row of a feature file is known by its values, in whichever file it stands.
  Digest row_digest(std::size_t row) const;
  // For a folder, the source's `is_unchanged` may vouch for only the frames that this rank has read.
  VideoSource source(std::size_t video) const;
  // Whether all of the video's file or folder holds what it did when it was identified.
  bool is_unchanged(std::size_t video) const;
  std::string name_of(std::size_t video) const;  // For messages.
  // Why a video failed, with what is likely behind it in this format.
  std::string explained(const std::string& cause) const;
  // Rows with equal lists share one copy, since a sweep may have thousands of rows.
  const VideoLists* share(VideoLists lists);

  std::string name;
  Setting settings;
  Dataset dataset;
  std::optional<SplitMatch> published;
  // The HDF5 file that the rows are read from. Empty for videos, and for features that are held in memory.
  std::filesystem::path feature_file;
  // Set if the dataset holds features.
  std::function<Steps(const Videos& rows, bool steps)> read_features;
  std::optional<double> frame_rate;
  bool allow_damaged = false;
  bool allow_leaks = false;
  double max_failed = 0;

  Videos needed;                     // Sorted.
  std::vector<Identity> identities;  // One for each video.
  std::shared_ptr<VideoWatch> watch;
  std::map<std::size_t, FrameTimes> frame_times;
  std::map<std::size_t, std::string> failures;   // Videos that no row can use, with the causes.
  std::map<std::size_t, std::uint64_t> damaged;  // Videos used in spite of damage, with their bad frames.

  std::set<VideoLists> shared_lists;
  mutable std::vector<Digest> row_digests;
};

}  // namespace reelmark::engine
