#pragma once

#include <array>
#include <cstdint>

#include "reelmark/core/options.hpp"
#include "reelmark/video/resize.hpp"

namespace reelmark::video {

// How a video becomes a network's input. docs/models.md gives the rules.
struct View {
  enum class Sampling : std::uint8_t {
    endpoints,
    segments,
    trx,
    molo,
    molo_kinetics,
    trokens,
    rounded,
    stride,
    fps
  };
  enum class ShortVideo : std::uint8_t { repeat_last, loop };
  enum class Rounding : std::uint8_t { down, even, up, whole_steps };
  enum class Starts : std::uint8_t { thinned, any_frame, segments };

  enum class Order : std::uint8_t { forward, single, shuffled, reversed };

  int frames = 8;
  Sampling sampling = Sampling::endpoints;
  double rate = 0;  // The stride or the frames a second.
  ShortVideo short_video = ShortVideo::repeat_last;
  int clips = 1;
  int crops = 1;
  int short_side = 256;  // 0 if `resize` gives both sides.
  Size resize;
  Size crop = {.height = 224, .width = 224};
  Rounding crop_rounding = Rounding::down;
  Filter filter = Filter::bicubic;
  bool antialias = true;
  bool bgr = false;
  std::array<double, 3> mean = {0.485, 0.456, 0.406};
  std::array<double, 3> std = {0.229, 0.224, 0.225};
  Starts starts = Starts::thinned;  // Where a clip with a stride may start.
  double stride_fps = 0;            // The rate of the frames that a stride counts. 0 for the video's own.
  Order order = Order::forward;     // Of a clip's frames.

  bool operator==(const View&) const = default;

  // The network runs once for each crop of each clip.
  int inputs() const { return clips * crops; }
  std::size_t input_bytes() const { return frames * crop.bytes(); }

  void spread_frames() { pace(Sampling::endpoints, 0); }
  // Sets the sampling. Unless it is a stride, this also resets `starts` and `stride_fps`.
  void pace(Sampling how, double new_rate);

  // Overrides this view with the view keys among `settings`.
  void apply(const Setting& settings);
  // Rejects, at `settings`, keys that do not fit together.
  void validate(const Setting& settings) const;
  Json to_json() const;

  static const Schema& schema();
  static const Names& keys();
  static View severe();
  static View videomae();
  static View videomae_ssv2();
  static View charades();
};

// One side, or [height, width].
Size read_size(const Setting& setting);

}  // namespace reelmark::video
