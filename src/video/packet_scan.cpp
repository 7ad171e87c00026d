#include "video/packet_scan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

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

FrameMap::FrameMap(const AVStream& stream) : delay_(stream.codecpar->video_delay) {
  if (stream.codecpar->codec_id != AV_CODEC_ID_H264) return;
  context_ = ffmpeg::own(avcodec_alloc_context3(nullptr));
  ffmpeg::check(avcodec_parameters_to_context(context_.get(), stream.codecpar), "cannot be decoded");
  parser_.reset(av_parser_init(AV_CODEC_ID_H264));
  if (parser_) parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
}

void FrameMap::add(const AVPacket& packet) {
  if (!parser_) return;
  constexpr int unparsed = -1;
  parser_->output_picture_number = unparsed;
  std::uint8_t* data = nullptr;
  int size = 0;
  av_parser_parse2(parser_.get(), context_.get(), &data, &size, packet.data, packet.size, AV_NOPTS_VALUE,
                   AV_NOPTS_VALUE, 0);
  const int order = parser_->output_picture_number;
  const bool restart = parser_->key_frame == 1 && parser_->pict_type == AV_PICTURE_TYPE_I && order == 0;
  if (order < 0 || (pictures_.empty() && !restart) ||
      parser_->picture_structure != AV_PICTURE_STRUCTURE_FRAME || (packet.flags & AV_PKT_FLAG_CORRUPT) != 0) {
    parser_.reset();
    return;
  }
  pictures_.push_back(
      {.order = order, .restart = restart, .hidden = (packet.flags & AV_PKT_FLAG_DISCARD) != 0});
}

// Numbers the pictures from one restart to the next in display order.
bool FrameMap::number_frames(std::size_t begin, std::size_t end, std::int64_t& next,
                             std::vector<Step>& steps) const {
  std::vector<std::size_t> shown(end - begin);
  std::iota(shown.begin(), shown.end(), begin);
  std::ranges::sort(shown, {}, [&](std::size_t packet) { return pictures_[packet].order; });
  std::size_t latest = begin;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const Picture& picture = pictures_[shown[i]];
    latest = std::max(latest, shown[i]);
    // The decoder drops a picture that arrives too late for its reorder buffer.
    const bool late = latest > begin + i + delay_;
    if (late || (i > 0 && picture.order == pictures_[shown[i - 1]].order)) return false;
    if (!picture.hidden) steps[shown[i]].frame = next++;
  }
  return true;
}

std::optional<std::vector<FrameMap::Step>> FrameMap::steps_for(std::span<const std::size_t> wanted) const {
  if (!parser_) return std::nullopt;
  std::vector<Step> steps(pictures_.size());
  std::int64_t frames = 0;
  for (std::size_t begin = 0, end = 1; end <= pictures_.size(); ++end) {
    if (end < pictures_.size() && !pictures_[end].restart) continue;
    if (!number_frames(begin, end, frames, steps)) return std::nullopt;
    begin = end;
  }
  bool needed_later = false;
  for (std::size_t i = steps.size(); i-- > 0;) {
    const bool is_wanted =
        steps[i].frame >= 0 && std::ranges::binary_search(wanted, static_cast<std::size_t>(steps[i].frame));
    if (is_wanted || needed_later) steps[i].skip = is_wanted ? AVDISCARD_DEFAULT : AVDISCARD_NONREF;
    needed_later = (needed_later || is_wanted) && !pictures_[i].restart;
  }
  return steps;
}

}  // namespace reelmark::video
