#pragma once

#include <ATen/core/Tensor.h>

#include "core/random.hpp"
#include "reelmark/video/reader.hpp"
#include "store/feature_cache.hpp"

namespace reelmark::tasks {

// What a pass over a whole video finds.
struct VideoFacts {
  std::size_t frames = 0;
  Size size;
  double fps = 0;
  std::size_t damaged_frames = 0;
};

// One video's tracked points, on the CPU.
struct Tracks {
  at::Tensor positions;      // fp16 [rows, points, (x, y)], in the video's pixels.
  at::Tensor visible;        // [rows, points]
  at::Tensor clusters;       // [points]
  at::Tensor query_rows;     // [points]
  bool hides_early = false;  // Whether its file asks for points to be hidden before their query row.
  std::size_t step = 1;      // Row i is the video's frame i x step.
  std::size_t video_frames = 0;
  Size size;
};

// Reads a pickle, torch.save or safetensors file with the keys of Trokens' authors. The file lacks `step`,
// `video_frames` and `size`, which fit_tracks() adds. Both functions throw VideoError.
Tracks read_track_file(const std::filesystem::path& file);
// `tracking_fps` is the frame rate that the video was subsampled to, if it was.
void fit_tracks(Tracks& tracks, const VideoFacts& video, double tracking_fps);
// Whether many points all start in the top left of the frame, as those of a smaller copy would.
bool crowds_a_corner(const Tracks& tracks);

// [rows, points, 2] from -1 to 1, rounded to fp16 at each step as the authors' loader does.
at::Tensor normalised_positions(const Tracks& tracks);

// Exactly `count` of the points: distinct ones in their own order, and then copies if those are too few.
// With `by_cluster` each cluster gets its share and at least one.
std::vector<std::int64_t> pick_points(const at::Tensor& clusters, std::size_t count, bool by_cluster,
                                      RandomStream random);

// Tracks as the cache holds them.
class TrackStore {
 public:
  static constexpr const char* main_array = "positions";
  static VideoArrays arrays_of(const Tracks& tracks);

  explicit TrackStore(const std::filesystem::path& folder);

  // Thread-safe.
  Tracks read(const Digest& key) const;

 private:
  FeatureIndex positions_;
  FeatureIndex points_;
  FeatureIndex video_;
};

}  // namespace reelmark::tasks
