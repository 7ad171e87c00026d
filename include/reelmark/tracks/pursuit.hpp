#pragma once

#include <ATen/core/Tensor.h>
#include "reelmark/models/tracker.hpp"
#include "reelmark/tracks/trail.hpp"
#include "reelmark/video/reader.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark {

// Raise this whenever a change to a pursuit changes trails beyond rounding.
constexpr int pursuit_version = 1;

// One pass through a video, in either direction, which holds a bounded number of frames. Each of its targets
// is followed from the frame in which it is given.
class Pursuit {
 public:
  Pursuit() = default;
  Pursuit(const Pursuit&) = delete;
  Pursuit& operator=(const Pursuit&) = delete;
  virtual ~Pursuit() = default;

  // A frame as see() takes it.
  virtual at::Tensor reduced(ImageView image) = 0;
  virtual void see(int frame, at::Tensor pixels) = 0;
  // For each target, in the order in which the frames were seen.
  virtual std::vector<Trail> finish() = 0;
};

// From bytes [frames, height, width, RGB] to fp32 [frames, rows, columns, D], on any device.
using MapFrames = std::function<at::Tensor(const at::Tensor& frames)>;

// Finds each target again by its features in the frame where it is given. Frames are squashed to the view's
// crop. A target whose best cosine is below `min_similarity` is hidden, and stays where it was.
std::unique_ptr<Pursuit> feature_pursuit(std::vector<Sighting> targets, MapFrames map, const View& view,
                                         double min_similarity);

// What Tracker::resized() and Tracker::track() do.
struct ClipTracker {
  std::function<at::Tensor(ImageView)> resized;
  std::function<PointTracks(std::span<const at::Tensor> frames, Size native, const at::Tensor& queries)>
      track;
};

// Tracks points in clips of `window` frames, which overlap by a quarter. `window` is at least 4.
std::unique_ptr<Pursuit> windowed_pursuit(std::vector<Sighting> targets, ClipTracker tracker,
                                          std::size_t window);

struct Chase {
  VideoSource source;
  int listed_frames = 0;  // The count that the targets' frames are numbered by.
  std::vector<Sighting> targets;
  double rate = 10;        // About this many frames a second are seen, and those of the targets.
  bool both_ways = false;  // Whether the frames before a target's are wanted too.
};

struct Chased {
  std::vector<Trail> trails;
  std::size_t damaged_frames = 0;
};

// `start` makes a pursuit of the targets. Throws VideoError.
Chased pursue(const Chase& chase, const std::function<std::unique_ptr<Pursuit>()>& start);

}  // namespace reelmark
