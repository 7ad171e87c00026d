#include "reelmark/video/sampling.hpp"

#include <algorithm>
#include <cmath>

namespace reelmark {
namespace {

// NumPy's linspace, whose rounding the published protocols inherit.
double spaced(double first, double last, std::size_t position, std::size_t picks) {
  if (position == 0) return first;
  if (position == picks - 1) return last;
  return first + static_cast<double>(position) * ((last - first) / static_cast<double>(picks - 1));
}

std::size_t spaced_index(std::size_t count, std::size_t position, std::size_t picks) {
  return static_cast<std::size_t>(spaced(0, static_cast<double>(count) - 1, position, picks));
}

std::size_t spread_frame(const View& view, std::size_t count, double fps, int clip, int frame) {
  const auto length = static_cast<double>(count);
  const std::size_t position = frame * view.clips + clip;
  const std::size_t picks = view.frames * view.clips;
  const std::size_t whole_segment = count / view.frames;
  if (view.sampling == View::Sampling::segments) {
    const double segment = length / view.frames;
    return static_cast<std::size_t>(segment * frame + segment * clip / view.clips);
  }
  if (view.sampling == View::Sampling::trx && count >= picks + 3) {
    return static_cast<std::size_t>(spaced(1, length - 2, position, picks));
  }
  if (view.sampling == View::Sampling::molo && whole_segment > 0) {
    // MoLo draws a frame anew at each visit. Cached features need a fixed one, so we take the middle.
    return whole_segment * (2 * position + 1) / (2 * static_cast<std::size_t>(view.clips));
  }
  if (view.sampling == View::Sampling::molo_kinetics) {
    constexpr double sampling_rate = 35;  // Of MoLo's configuration, which ends the span this much early.
    const auto span = static_cast<double>(whole_segment * view.frames);
    const double first = (length - span + 1) / 2;
    return static_cast<std::size_t>(
        std::max(0.0, spaced(first, first + span - sampling_rate, position, picks)));
  }
  if (view.sampling == View::Sampling::trokens) {
    const std::size_t step = tracking_step(fps);
    const std::size_t tracked = (count + step - 1) / step;
    return spaced_index(count, spaced_index(tracked, position, picks), tracked);
  }
  return picks == 1 ? (count - 1) / 2 : spaced_index(count, position, picks);
}

// Clips are cut from the video thinned to the stride or the rate.
std::size_t paced_frame(const View& view, std::size_t count, double fps, int clip, int frame) {
  constexpr double tolerance = 1e-6;  // So that a product that should be whole is not rounded down.
  const bool by_stride = view.sampling == View::Sampling::stride;
  const double step = by_stride ? view.rate : fps / view.rate;
  const double steps = static_cast<double>(count) / step;
  const auto length =
      std::max<std::int64_t>(1, std::llround(by_stride ? std::ceil(steps) : std::floor(steps + tolerance)));
  const std::int64_t slack = std::max<std::int64_t>(0, length - view.frames);
  std::int64_t position = frame + (view.clips == 1 ? slack / 2 : clip * slack / (view.clips - 1));
  position = view.short_video == View::ShortVideo::loop ? position % length : std::min(position, length - 1);
  return static_cast<std::size_t>(static_cast<double>(position) * step + tolerance);
}

int centred(const View& view, int room) {
  return view.crop_rounding == View::Rounding::even ? static_cast<int>(std::nearbyint(room / 2.0)) : room / 2;
}

}  // namespace

std::vector<std::size_t> evenly_spaced(std::size_t count, std::size_t picks) {
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; count > 0 && i < picks; ++i) indices.push_back(spaced_index(count, i, picks));
  return indices;
}

std::size_t tracking_step(double fps, double rate) {
  return static_cast<std::size_t>(std::max<std::int64_t>(1, std::llrint(fps / rate)));  // Ties go to even.
}

std::vector<std::size_t> sample_frames(const View& view, std::size_t frame_count, double fps) {
  const bool paced = view.sampling == View::Sampling::stride || view.sampling == View::Sampling::fps;
  std::vector<std::size_t> indices;
  for (int clip = 0; clip < view.clips; ++clip) {
    for (int frame = 0; frame < view.frames; ++frame) {
      const std::size_t index = paced ? paced_frame(view, frame_count, fps, clip, frame)
                                      : spread_frame(view, frame_count, fps, clip, frame);
      indices.push_back(std::min(index, frame_count - 1));
    }
  }
  return indices;
}

Size resized_size(const View& view, Size source) {
  if (view.short_side == 0) return view.resize;
  const std::int64_t shorter = std::min(source.height, source.width);
  const auto scaled = [&](std::int64_t side) { return static_cast<int>(side * view.short_side / shorter); };
  return {.height = scaled(source.height), .width = scaled(source.width)};
}

std::vector<Window> crop_windows(const View& view, Size resized) {
  const int room_down = resized.height - view.crop.height;
  const int room_across = resized.width - view.crop.width;
  std::vector<Window> windows(
      view.crops, {.top = centred(view, room_down), .left = centred(view, room_across), .size = view.crop});
  for (int i = 0; view.crops > 1 && i < view.crops; ++i) {
    if (2 * i == view.crops - 1) continue;  // The middle one stays centred.
    (room_down > room_across ? windows[i].top : windows[i].left) =
        i * std::max(room_down, room_across) / (view.crops - 1);
  }
  return windows;
}

}  // namespace reelmark
