#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>
#include <span>

#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/video/image.hpp"

namespace reelmark::models {

// The defaults are the authors'. Smaller values are for quick trials.
struct TrackerSettings {
  static constexpr int min_side = 64;
  static constexpr int side_step = 32;  // The stride of the coarsest features.

  Size resolution = {.height = 384, .width = 512};
  int iterations = 6;
};

struct PointTracks {
  at::Tensor positions;  // CPU fp32 [frames, points, (x, y)], in native pixels.
  at::Tensor visible;    // CPU bool [frames, points].
};

// CoTracker3 offline, in fp32. Its const methods may be called from several threads at once.
class Tracker {
 public:
  // Without a checkpoint the weights are random, from `seed`. This only checks the weights and the settings,
  // which is cheap. Throws InputError.
  Tracker(std::optional<nn::Checkpoint> checkpoint, TrackerSettings settings, std::uint64_t seed);
  ~Tracker();

  // Call this once, before track().
  void prepare(c10::Device device);

  // Resizes a frame to CPU fp32 [height, width, 3] in 0..255, so that callers need not keep full-size frames.
  at::Tensor resized(ImageView frame) const;

  // The authors' predictor, helper points and backward tracking included. `queries` is CPU fp32
  // [points, (frame, x, y)], in pixels of `native`. A track depends on which others are tracked with it.
  PointTracks track(std::span<const at::Tensor> frames, Size native, const at::Tensor& queries) const;

 private:
  struct State;

  TrackerSettings settings_;
  std::unique_ptr<State> state_;
};

// 2 x the multiply-adds of the convolutions and matrix products of the authors' predictor: both passes, each
// with its encoder. `points` does not count the helper points, but the result does.
double tracker_flops(const TrackerSettings& settings, std::int64_t frames, std::int64_t points);

// The predictor's grid at `resolution`, row by row, as fp32 [side * side, (x, y)] in pixels of `native`.
at::Tensor tracker_grid(int side, Size resolution, Size native);

}  // namespace reelmark::models
