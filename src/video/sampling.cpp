#include "video/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "video/readers.hpp"

namespace reelmark::video {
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
  if (view.sampling == View::Sampling::trx && count >= picks + 3)
    return static_cast<std::size_t>(spaced(1, length - 2, position, picks));
  if (view.sampling == View::Sampling::molo && whole_segment > 0) {
    // MoLo draws a frame anew at each visit. Cached features need a fixed one, so we take the middle.
    return whole_segment * (2 * position + 1) / (2 * static_cast<std::size_t>(view.clips));
  }
  if (view.sampling == View::Sampling::molo_kinetics) {
    constexpr double sampling_rate = 35;  // From MoLo's configuration. The span ends this many frames early.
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
  if (picks == 1) return (count - 1) / 2;
  if (view.sampling == View::Sampling::rounded) return std::llrint(spaced(0, length - 1, position, picks));
  return spaced_index(count, position, picks);
}

// The video's frames as a view with a stride or a rate counts them: at `fps`, at `stride_fps`, or as stored.
class Timeline {
 public:
  Timeline(const View& view, const FrameTimes& times)
      : view_(view), times_(times), rate_(sampling_fps(view)) {
    if (rate_ > 0) step_ = times.fps / rate_;
  }

  double exact_length() const {
    return by_timestamp() ? times_.seconds() * rate_ : static_cast<double>(times_.frames) / step_;
  }
  std::int64_t length() const {
    return std::max<std::int64_t>(1, std::llround(std::floor(exact_length() + time_tolerance)));
  }
  std::int64_t stride() const {
    return view_.sampling == View::Sampling::stride ? std::llround(view_.rate) : 1;
  }
  std::int64_t span() const { return (view_.frames - 1) * stride() + 1; }

  // Loops or clamps `position` into the `available` frames, as `short_video` says.
  std::int64_t within(std::int64_t position, std::int64_t available) const {
    return view_.short_video == View::ShortVideo::loop ? position % available
                                                       : std::min(position, available - 1);
  }

  std::size_t source(double position) const {
    const std::size_t frame = by_timestamp() ? times_.shown_at(position / rate_)
                                             : static_cast<std::size_t>(position * step_ + time_tolerance);
    return std::min(times_.frames - 1, frame);
  }

  std::size_t source(std::int64_t position) const { return source(static_cast<double>(position)); }

 private:
  bool by_timestamp() const { return rate_ > 0 && times_.is_variable(); }

  const View& view_;
  const FrameTimes& times_;
  double rate_;
  double step_ = 1;
};

bool has_stride_or_fps(const View& view) {
  return view.sampling == View::Sampling::stride || view.sampling == View::Sampling::fps;
}

// V-JEPA's rule. `chance`, in [0, 1), places the clip in its segment, if that is longer than the clip.
std::size_t segment_frame(const View& view, const Timeline& time, double chance, int clip, int frame) {
  const std::int64_t span = view.frames * time.stride();
  const std::int64_t segment = time.length() / view.clips;
  if (segment > span) {
    const auto start =
        static_cast<double>(static_cast<std::int64_t>(chance * static_cast<double>(segment - span)));
    const double end = start + static_cast<double>(span);
    return time.source(clip * segment +
                       static_cast<std::int64_t>(std::min(spaced(start, end, frame, view.frames), end - 1)));
  }
  const std::int64_t last = std::min(span, time.length()) - 1;
  const std::int64_t picks = last / time.stride();
  const auto index = frame < picks ? static_cast<std::int64_t>(spaced_index(last + 1, frame, picks)) : last;
  const std::int64_t shift =
      view.clips > 1 ? std::max<std::int64_t>(0, time.length() - span) / (view.clips - 1) : 0;
  return time.source(clip * shift + std::max<std::int64_t>(0, std::min(index, last - 1)));
}

std::size_t strided_frame(const View& view, const FrameTimes& times, int clip, int frame) {
  const Timeline time(view, times);
  // V-JEPA draws the place even in testing. Scores must repeat, so we take the middle.
  if (view.starts == View::Starts::segments) return segment_frame(view, time, 0.5, clip, frame);
  if (view.starts == View::Starts::any_frame) {
    const auto slack = static_cast<double>(std::max<std::int64_t>(0, time.length() - time.span()));
    const std::int64_t start = std::llrint(view.clips == 1 ? slack / 2 : slack / (view.clips - 1) * clip);
    return time.source(time.within(start + frame * time.stride(), time.length()));
  }
  const std::int64_t thinned = (time.length() + time.stride() - 1) / time.stride();
  const std::int64_t slack = std::max<std::int64_t>(0, thinned - view.frames);
  const std::int64_t start = view.clips == 1 ? slack / 2 : clip * slack / (view.clips - 1);
  return time.source(time.within(start + frame, thinned) * time.stride());
}

// `chance`, in [0, 1), places the clip.
std::size_t strided_training_frame(const View& view, const Timeline& time, double chance, int frame) {
  const auto below = [&](std::int64_t bound) {
    return static_cast<std::int64_t>(chance * static_cast<double>(bound));
  };
  if (view.sampling == View::Sampling::fps) {
    const double slack = time.exact_length() - view.frames;
    return slack > 0 ? time.source(chance * slack + frame) : time.source(time.within(frame, time.length()));
  }
  if (view.starts == View::Starts::any_frame) {
    const std::int64_t slack = time.length() - time.span();
    const std::int64_t start = std::min<std::int64_t>(0, slack) + below(std::abs(slack) + 1);
    return time.source(time.within(std::max<std::int64_t>(0, start + frame * time.stride()), time.length()));
  }
  const std::int64_t window = std::min(time.length(), view.frames * time.stride());
  const std::int64_t picks = std::max<std::int64_t>(1, window / time.stride());
  const auto offset = static_cast<std::int64_t>(spaced_index(window + 1, time.within(frame, picks), picks));
  return time.source(below(time.length() - window) + std::min(offset, window - 1));
}

int centred(const View& view, int room) {
  if (view.crop_rounding == View::Rounding::even || view.crop_rounding == View::Rounding::whole_steps)
    return static_cast<int>(std::nearbyint(room / 2.0));
  return view.crop_rounding == View::Rounding::up ? (room + 1) / 2 : room / 2;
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

double sampling_fps(const View& view) {
  return view.sampling == View::Sampling::fps ? view.rate : view.stride_fps;
}

Timing timing_of(const View& view) {
  if (sampling_fps(view) > 0) return Timing::timestamps;
  return view.sampling == View::Sampling::trokens ? Timing::average_rate : Timing::none;
}

std::vector<std::size_t> sample_frames(const View& view, const FrameTimes& times) {
  std::vector<std::size_t> indices;
  for (int clip = 0; clip < view.clips; ++clip) {
    for (int frame = 0; frame < view.frames; ++frame) {
      const std::size_t index = has_stride_or_fps(view)
                                    ? strided_frame(view, times, clip, frame)
                                    : spread_frame(view, times.frames, times.fps, clip, frame);
      indices.push_back(std::min(index, times.frames - 1));
    }
  }
  return indices;
}

std::vector<std::size_t> training_frames(const View& view, const FrameTimes& times, RandomStream random) {
  const Timeline time(view, times);
  const double chance = random.uniform();
  std::vector<std::size_t> indices(view.frames);
  for (int frame = 0; frame < view.frames; ++frame) {
    indices[frame] = has_stride_or_fps(view)
                         ? strided_training_frame(view, time, chance, frame)
                         : time.source((frame + random.uniform()) * time.exact_length() / view.frames);
  }
  return indices;
}

std::vector<std::size_t> joined_training_frames(const View& view, const FrameTimes& times,
                                                RandomStream random) {
  const Timeline time(view, times);
  std::vector<std::size_t> indices;
  for (int clip = 0; clip < view.clips; ++clip) {
    if (view.starts == View::Starts::segments) {
      const double chance = random.uniform();
      for (int frame = 0; frame < view.frames; ++frame)
        indices.push_back(segment_frame(view, time, chance, clip, frame));
    } else {
      std::ranges::copy(training_frames(view, times, RandomStream(random.next(), "clip")),
                        std::back_inserter(indices));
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
    const int room = std::max(room_down, room_across);
    int& offset = room_down > room_across ? windows[i].top : windows[i].left;
    if (view.crop_rounding == View::Rounding::whole_steps) {
      offset = i * (room / (view.crops - 1));
    } else if (2 * i != view.crops - 1) {  // The middle one stays centred.
      offset = i * room / (view.crops - 1);
    }
  }
  return windows;
}

}  // namespace reelmark::video
