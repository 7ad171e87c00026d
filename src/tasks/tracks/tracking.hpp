#pragma once

#include "models/tracker.hpp"
#include "engine/extraction.hpp"
#include "engine/stage.hpp"
#include "tasks/tracks/tracks.hpp"

namespace reelmark {

// How a video's tracks are come by.
struct Tracking {
  double rate = 10;  // About this many frames a second are tracked.
  bool from_files = true;

  // The rest are for tracking them here.
  std::optional<Checkpoint> checkpoint;  // Without one, the weights are random.
  std::uint64_t seed = 0;
  Digest weights;  // Stands for those two.
  TrackerSettings tracker;
  int grid_side = 0;  // 0 for semantic points.
  bool queries_at_peak = false;

  bool uses_backbone() const { return !from_files && grid_side == 0; }
  // `backbone` is the recipe of the network and view that find semantic points.
  Json recipe(const Json& backbone) const;
  // The tracker's and the backbone's, for tracks like these.
  double flops(const Tracks& tracks, double backbone_flops_a_frame) const;
};

// The backbone's view while it finds semantic points.
View clustering_view(const View& view);

// The videos of a dataset with their cached tracks, and the backbone that goes with them.
struct TrackedVideos {
  std::shared_ptr<const Network> network;
  View view;
  std::function<VideoSource(std::size_t)> source;
  std::vector<std::filesystem::path> files;  // For each video, where tracks come from files.
  std::vector<Digest> keys;                  // For each video: its content, and its track file's.
  std::optional<TrackStore> store;
  bool keeps_tokens = false;  // Whether any evaluation will want each point's tokens.

  Tracks tracks(std::size_t video) const { return store->read(keys[video]); }
};

// Loads what is needed to read or work out the tracks of videos[i]. `tracked` must outlive it.
VideoWork tracking_work(const Tracking& tracking, const TrackedVideos& tracked,
                        std::vector<std::size_t> videos, const Placement& placement);

}  // namespace reelmark
