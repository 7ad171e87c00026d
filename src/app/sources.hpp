#pragma once

#include <map>
#include <set>

#include "dist/group.hpp"
#include "data/published_splits.hpp"
#include "store/identity.hpp"
#include "core/hash.hpp"
#include "core/file_stat.hpp"
#include "video/reader.hpp"
#include "app/video_watch.hpp"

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
  double max_failed = 0;  // Its own, or else the job's.

  std::vector<std::size_t> needed;  // Sorted.
  // Each of the next four has an entry for each video, which is zero unless it is needed and readable.
  std::vector<Digest> identities;  // What the cache stores it under.
  std::vector<Digest>
      contents;  // The same in every cache, unlike the identities that an earlier release gave.
  std::vector<Digest> file_contents;  // Without the segment.
  std::vector<std::size_t> bytes;
  std::set<std::size_t> of_variable_rate;
  std::shared_ptr<VideoWatch> watch;
  FileStat stamp;  // Of a feature file, from before it was first read.
  std::map<std::size_t, std::string> failures;
  std::map<std::size_t, std::uint64_t> damaged;  // Videos used in spite of damage, with their bad frames.

  // The identity of what is made from frames that are chosen with such a timing.
  Digest key(std::size_t video, Timing timing) const;
  VideoSource video_source(std::size_t video) const;
  // Why a video failed, with what is likely behind it in this format.
  std::string explained(const std::string& cause) const;
  // Throws InputError if it has none.
  std::filesystem::path tracks_folder() const;
};

// Of a job or a dataset.
inline double max_failed_in(const Setting& table, double fallback) {
  return table.number_or("max_failed", fallback, 0, 1);
}

// Checks the keys, and touches no file.
void check_dataset(const Setting& settings);
bool holds_features(const Setting& settings);
// False where the truth is boxes, times or questions.
bool gives_labels(const Setting& settings);

// Collective. With `problems`, a list's bad rows are added to it and left out, where they would be thrown.
Source open_source(const Setting& settings, const std::filesystem::path& cache, const Group& world,
                   Names* problems = nullptr);

}  // namespace reelmark
