#include "video/windows.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "reelmark/core/error.hpp"
#include "reelmark/video/frames.hpp"
#include "video/readers.hpp"
#include "video/sampling.hpp"

namespace reelmark::video {

namespace {

constexpr double max_windows = 1e6;

// Which frames each window takes.
class WindowSchedule {
 public:
  WindowSchedule(const View& view, double step, FrameTimes times)
      : times_(std::move(times)),
        frames_(view.frames),
        counts_frames_(view.sampling == View::Sampling::stride && sampling_fps(view) == 0),
        step_(step * times_.fps),
        gap_(step_ / frames_) {
    if (view.sampling == View::Sampling::fps) gap_ = times_.fps / view.rate;
    if (view.sampling == View::Sampling::stride)
      gap_ = view.rate * (counts_frames_ ? 1 : times_.fps / view.stride_fps);
  }

  // It may lie past the video's end.
  std::size_t frame(std::size_t window, int place) const {
    double middle = (static_cast<double>(window) + 0.5) * step_;
    const double offset = (place - frames_ / 2.0) * gap_;
    if (times_.is_variable() && !counts_frames_) return times_.shown_at((middle + offset) / times_.fps);
    if (times_.is_variable()) middle = static_cast<double>(times_.shown_at(middle / times_.fps));
    return static_cast<std::size_t>(std::max(0.0, middle + offset + time_tolerance));
  }

  // How many windows begin within so many frames.
  std::size_t windows_in(std::size_t frames) const {
    const double length =
        times_.is_variable() ? times_.start_of(frames) * times_.fps : static_cast<double>(frames);
    const double windows = std::ceil(length / step_ - time_tolerance);
    if (windows > max_windows) fail<VideoError>("has over {:.0f} windows; raise window_step", max_windows);
    return static_cast<std::size_t>(std::max(1.0, windows));
  }

 private:
  FrameTimes times_;
  int frames_;
  bool counts_frames_;
  double step_;  // Like gap_, in frames at the average rate.
  double gap_;
};

// The crops of the frames that windows still need.
class HeldFrames {
 public:
  explicit HeldFrames(const View& view) : view_(&view), cropper_(view) {}

  void hold(std::size_t frame, ImageView image) {
    std::vector<std::uint8_t>& pixels = frames_[frame];
    pixels.resize(view_->crops * view_->crop.bytes());
    cropper_.apply(image, pixels.data());
  }

  // Past the video's end, this gives the last frame that is held.
  std::span<const std::uint8_t> crop_of(std::size_t frame, int crop) const {
    return std::span(latest(frame)->second).subspan(crop * view_->crop.bytes(), view_->crop.bytes());
  }

  void drop_before(std::size_t frame) { frames_.erase(frames_.begin(), latest(frame)); }

 private:
  using Frames = std::map<std::size_t, std::vector<std::uint8_t>>;

  Frames::const_iterator latest(std::size_t frame) const { return std::prev(frames_.upper_bound(frame)); }

  const View* view_;
  Cropper cropper_;
  Frames frames_;
};

// Decodes the whole video, because one frame that the scan miscounts would shift all later timestamps.
FrameTimes true_times(const VideoSource& source) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  reader->scan();
  while (reader->advance()) continue;
  return reader->decoded();
}

}  // namespace

std::size_t slide_windows(const VideoSource& source, const View& view, double step, const TakeWindow& take) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  const FrameTimes scan = reader->scan();
  const WindowSchedule times(view, step, scan.is_variable() ? true_times(source) : scan);
  times.windows_in(scan.frames);  // Throws now if the video is too long.

  HeldFrames held(view);
  std::vector<std::uint8_t> pixels(view.crops * view.input_bytes());
  std::size_t given = 0;
  const auto give = [&] {
    auto out = pixels.begin();
    for (int crop = 0; crop < view.crops; ++crop) {
      for (int place = 0; place < view.frames; ++place)
        out = std::ranges::copy(held.crop_of(times.frame(given, place), crop), out).out;
    }
    take(pixels);
    held.drop_before(times.frame(++given, 0));
  };

  std::set<std::size_t> wanted = {0};  // Frame 0 serves a video that ends before its first window's frames.
  std::size_t frame = 0;
  for (std::size_t planned = 0; reader->advance(); ++frame) {
    for (; times.frame(planned, 0) <= frame; ++planned) {
      for (int place = 0; place < view.frames; ++place) wanted.insert(times.frame(planned, place));
    }
    if (wanted.erase(frame) > 0) held.hold(frame, reader->rgb());
    while (given < times.windows_in(frame + 1) && times.frame(given, view.frames - 1) <= frame) give();
  }
  source.require_frames(frame);
  while (given < times.windows_in(frame)) give();
  source.require_unchanged();
  return reader->damaged_frames();
}

}  // namespace reelmark::video
