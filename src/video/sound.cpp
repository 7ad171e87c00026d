#include "video/sound.hpp"
#include <algorithm>
#include <array>
#include "reelmark/core/error.hpp"
#include "video/decoder.hpp"
#include "video/demuxer.hpp"
#include "video/quarantine.hpp"

namespace reelmark::video {

namespace {

constexpr double min_gap = 0.1;  // In seconds. Shorter gaps may be only imprecise timestamps.
constexpr double max_gap = 86400;

// Counts samples from the first frame, and passes on those between two times.
class AudioTrimmer {
 public:
  AudioTrimmer(double start, double end, const TakeSound& take)
      : begin_(std::round(start * sound_rate)), end_(std::round(end * sound_rate)), take_(&take) {}

  bool is_full() const { return position_ >= end_; }

  void add(std::span<const float> samples) {
    const auto count = static_cast<double>(samples.size());
    const auto from = static_cast<std::size_t>(std::clamp(begin_ - position_, 0.0, count));
    const auto to = static_cast<std::size_t>(std::clamp(end_ - position_, 0.0, count));
    if (to > from) (*take_)(samples.subspan(from, to - from));
    position_ += count;
  }

  // Inserts `seconds` of silence. Before the first sample, a negative value drops that much audio instead.
  void shift(double seconds) {
    static constexpr std::array<float, 1024> silence{};
    if (std::abs(seconds) > max_gap) fail<VideoError>("has a gap of {:.0f} s in its sound", seconds);
    const double target = position_ + std::round(seconds * sound_rate);
    position_ = std::min(position_, target);
    while (position_ < target && !is_full())
      add(std::span(silence).first(
          static_cast<std::size_t>(std::min<double>(silence.size(), target - position_))));
  }

 private:
  double begin_;
  double end_;
  const TakeSound* take_;
  double position_ = 0;
};

// Any sound to mono floats at sound_rate. A stream may change its format midway.
class Resampler {
 public:
  void add(const AVFrame& frame, AudioTrimmer& trimmer) {
    const std::array format = {frame.format, frame.sample_rate, frame.ch_layout.nb_channels};
    if (format != format_) {
      flush(trimmer);
      open(frame);
      format_ = format;
    }
    convert(frame.extended_data, frame.nb_samples, trimmer);
  }

  void flush(AudioTrimmer& trimmer) {
    if (context_) convert(nullptr, 0, trimmer);
    context_.reset();
    format_ = {};
  }

 private:
  static constexpr std::string_view failure = "has sound that cannot be converted";

  void open(const AVFrame& frame) {
    AVChannelLayout mono{};
    av_channel_layout_default(&mono, 1);
    SwrContext* made = nullptr;
    const int status =
        swr_alloc_set_opts2(&made, &mono, AV_SAMPLE_FMT_FLT, sound_rate, &frame.ch_layout,
                            static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr);
    context_.reset(made);
    ffmpeg::check(status, failure);
    av_opt_set_double(made, "rematrix_maxval", 1, 0);  // Otherwise stereo comes out louder than mono.
    ffmpeg::check(swr_init(made), failure);
  }

  void convert(const std::uint8_t* const* planes, int count, AudioTrimmer& trimmer) {
    const int room = ffmpeg::check(swr_get_out_samples(context_.get(), count), failure);
    samples_.resize(room + 1);
    auto* out = reinterpret_cast<std::uint8_t*>(samples_.data());
    const int made = swr_convert(context_.get(), &out, room, planes, count);
    trimmer.add(std::span(samples_).first(ffmpeg::check(made, failure)));
  }

  ffmpeg::Owned<SwrContext> context_;
  std::array<int, 3> format_{};
  std::vector<float> samples_;
};

// Seconds from the first picture.
std::optional<double> time_of(const AVFrame& frame, const AVStream& sound, const Demuxer& demuxer) {
  if (frame.pts == AV_NOPTS_VALUE || !demuxer.has_timestamps()) return std::nullopt;
  return static_cast<double>(frame.pts) * av_q2d(sound.time_base) + *demuxer.seconds(0);
}

}  // namespace

std::size_t stream_sound(const VideoSource& source, const TakeSound& take, double max_seconds) {
  if (std::error_code ignored; is_directory(source.path, ignored))
    throw VideoError("is a folder of frames, which has no sound");
  const Activity activity = decoding(source);
  Demuxer demuxer(source.path);
  const AVStream* sound = demuxer.select_audio();
  if (sound == nullptr) throw VideoError("has no sound");
  Decoder decoder(sound->codecpar->codec_id, sound);
  AudioTrimmer trimmer(source.segment.start, std::min(source.segment.end, source.segment.start + max_seconds),
                       take);
  Resampler resampler;
  std::optional<double> due;  // When the next audio frame starts if there is no gap.
  for (bool drained = false; !drained && !trimmer.is_full();) {
    const AVPacket* packet = demuxer.next_packet();
    drained = packet == nullptr;
    decoder.send(packet);
    while (const AVFrame* frame = decoder.receive()) {
      const double lateness = time_of(*frame, *sound, demuxer).value_or(due.value_or(0)) - due.value_or(0);
      if (!due || lateness > min_gap) {
        resampler.flush(trimmer);
        trimmer.shift(lateness);
        due = due.value_or(0) + lateness;
      }
      resampler.add(*frame, trimmer);
      *due += static_cast<double>(frame->nb_samples) / frame->sample_rate;
    }
  }
  if (!due && !trimmer.is_full()) throw VideoError("has no sound that decodes");
  resampler.flush(trimmer);
  source.require_unchanged();
  return decoder.damaged_frames();
}

std::vector<float> read_sound(const VideoSource& source, double max_seconds) {
  std::vector<float> all;
  const auto append = [&](std::span<const float> part) { all.insert(all.end(), part.begin(), part.end()); };
  stream_sound(source, append, max_seconds);
  return all;
}

}  // namespace reelmark::video
