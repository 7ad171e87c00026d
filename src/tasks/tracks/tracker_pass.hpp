#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

#include <boost/core/noncopyable.hpp>
#include "data/shapes.hpp"
#include "models/tracker.hpp"
#include "reelmark/core/matrix.hpp"
#include "reelmark/video/reader.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark::tasks {

// Where something is in one frame. A point is a box of no size.
struct TrackPoint {
  int frame = 0;
  Box box;
  bool visible = true;
};

// Of one thing, in ascending frames.
using Track = std::vector<TrackPoint>;

inline Box box_at(Point point) {
  return {.left = point.x, .top = point.y, .right = point.x, .bottom = point.y};
}

// Linear between two points, with the visibility of the nearer, and held beyond the first and the last.
TrackPoint point_at(const Track& track, int frame);

// As the cache holds them: a row for each point.
constexpr std::int64_t stored_point_bytes = 7 * sizeof(float);
Matrix stored_tracks(std::span<const Track> tracks);
std::vector<Track> tracks_in(const Matrix& stored);

// Raise this whenever a change to a pass changes tracks beyond rounding.
constexpr int tracker_pass_version = 1;

// One pass through a video, in either direction, which holds a bounded number of frames. Each of its targets
// is followed from the frame in which it is given.
class TrackerPass : boost::noncopyable {
 public:
  virtual ~TrackerPass() = default;

  // A frame as see() takes it.
  virtual at::Tensor reduced(ImageView image) = 0;
  virtual void see(int frame, at::Tensor pixels) = 0;
  // For each target, in the order in which the frames were seen.
  virtual std::vector<Track> finish() = 0;
};

// From bytes [frames, height, width, RGB] to fp32 [frames, rows, columns, D], on any device.
using MapFrames = std::function<at::Tensor(const at::Tensor& frames)>;

// Finds each target again by its features in the frame where it is given. Frames are squashed to the view's
// crop. A target whose best cosine is below `min_similarity` is hidden, and stays where it was.
std::unique_ptr<TrackerPass> feature_pass(std::vector<TrackPoint> targets, MapFrames map, const View& view,
                                          double min_similarity);

// What Tracker::resized() and Tracker::track() do.
struct ClipTracker {
  std::function<at::Tensor(ImageView)> resized;
  std::function<PointTracks(std::span<const at::Tensor> frames, Size native, const at::Tensor& queries)>
      track;
};

// Tracks points in clips of `window` frames, which overlap by a quarter. `window` is at least 4.
std::unique_ptr<TrackerPass> windowed_pass(std::vector<TrackPoint> targets, ClipTracker tracker,
                                           std::size_t window);

struct TrackRequest {
  VideoSource source;
  int listed_frames = 0;  // The count that the targets' frames are numbered by.
  std::vector<TrackPoint> targets;
  double tracking_fps = 10;  // About this many frames a second are seen, and those of the targets.
  bool both_ways = false;    // Whether the frames before a target's are wanted too.
};

struct TrackResult {
  std::vector<Track> tracks;
  std::size_t damaged_frames = 0;
};

// `start` makes a pass that follows the targets. Throws VideoError.
TrackResult track_targets(const TrackRequest& request,
                          const std::function<std::unique_ptr<TrackerPass>()>& start);

}  // namespace reelmark::tasks
