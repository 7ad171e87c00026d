#pragma once

#include "tasks/tracks/cotracker.hpp"
#include "tasks/tracks/tracks.hpp"

namespace reelmark::tasks {

struct TrackFile {
  std::filesystem::path path;
  Digest content;
};

// Where the tracks of a video's points come from.
struct Tracking {
  // The tracker's and the backbone's work for tracks like these.
  double flops(const Tracks& tracks, double backbone_flops_a_frame) const;

  double fps = 10;                          // About this many frames a second are tracked.
  std::optional<CoTrackerWeights> tracker;  // Without one, the tracks are read from the dataset's files.
  TrackerSettings settings;
  int grid_side = 0;  // 0 for semantic points.
  bool queries_at_peak = false;
};

// The videos of a row, with their cached tracks.
class TrackedVideos : boost::noncopyable {
 public:
  // Declares the nodes that read or compute the tracks. Both `graph` and `tracking` must outlive it.
  TrackedVideos(Graph& graph, const Tracking& tracking, const View& default_view);

  const Graph& graph() const { return *graph_; }
  // Stands for the content of the video and of its track file.
  Digest key(std::size_t video) const;
  Tracks tracks(std::size_t video) const { return store_->read(key(video)); }

 private:
  void warn_of_smaller_copies() const;

  const Graph* graph_;
  std::map<std::size_t, TrackFile> files_;
  std::optional<TrackStore> store_;
};

}  // namespace reelmark::tasks
