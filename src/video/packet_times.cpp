#include "video/packet_times.hpp"

#include <algorithm>
#include <cmath>

namespace reelmark::video {
namespace {

// Rounded timestamps and a little jitter still make a constant rate.
bool keeps_rate(const std::vector<double>& times, double fps) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (std::abs((times[i] - times[0]) * fps - static_cast<double>(i)) > 0.5) return false;
  }
  return true;
}

std::vector<double> even_timestamps(std::size_t frames, double fps) {
  std::vector<double> times(frames + 1);
  for (std::size_t i = 0; i <= frames; ++i) times[i] = static_cast<double>(i) / fps;
  return times;
}

}  // namespace

void PacketTimes::add(const AVPacket& packet) {
  shown_.push_back(demuxer_.packet_time());
  if (shown_.size() == 1 || shown_.back() >= last_) {
    last_ = shown_.back();
    last_duration_ = static_cast<double>(packet.duration) * av_q2d(demuxer_.stream().time_base);
  }
  knows_all_shown_ &= !demuxer_.has_timestamps() || packet.pts != AV_NOPTS_VALUE;
  if (const std::optional<double> time = demuxer_.seconds(packet.dts)) {
    restarts_ |= !stored_.empty() && *time < stored_.back() - 0.5;
    stored_.push_back(*time);
  }
}

FrameTimes PacketTimes::frame_times(double end) const {
  FrameTimes times{.frames = shown_.size(), .fps = demuxer_.fps()};
  // Recordings that were concatenated byte by byte each restart their timestamps.
  if (restarts_) times.timestamps = even_timestamps(times.frames, times.fps);
  if (restarts_ || times.frames < 2) return times;

  // The header's rate is exact where the rate is constant, and can be anything where it is not.
  const double span = last_ - std::ranges::min(shown_);
  const double measured = span > 0 ? static_cast<double>(times.frames - 1) / span : times.fps;
  if (std::abs(measured / times.fps - 1) > 0.05) times.fps = measured;

  std::vector<double> stamps = knows_all_shown_ ? shown_ : stored_;
  std::ranges::sort(stamps);
  if (span == 0 || stamps.size() != times.frames || keeps_rate(stamps, times.fps)) return times;
  stamps.push_back(std::min(end, stamps.back() + (last_duration_ > 0 ? last_duration_ : 1 / times.fps)));
  times.timestamps = std::move(stamps);
  return times;
}

FrameTimes corrected(const FrameTimes& scanned, std::vector<double> times) {
  FrameTimes found{.frames = times.size(), .fps = scanned.fps};
  if (!scanned.is_variable() || times.empty()) return found;
  times.push_back(std::max(times.back(), scanned.timestamps.back()));
  found.timestamps =
      std::ranges::is_sorted(times) ? std::move(times) : even_timestamps(found.frames, found.fps);
  return found;
}

}  // namespace reelmark::video
