#include "video/writer.hpp"

#include <algorithm>
#include <cmath>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/frames.hpp"
#include "video/ffmpeg.hpp"
#include "video/thin_copy.hpp"

namespace reelmark::video {
namespace {

// Writes an MP4 file of YUV 4:2:0 frames.
class Encoder {
 public:
  Encoder(const std::filesystem::path& file, const char* codec, Size size, AVRational rate) {
    ffmpeg::capture_log();
    const AVCodec* found = avcodec_find_encoder_by_name(codec);
    if (found == nullptr) fail("this FFmpeg lacks the encoder {}", codec);
    encoder_ = ffmpeg::own(avcodec_alloc_context3(found));
    encoder_->width = size.width;
    encoder_->height = size.height;
    encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder_->time_base = av_inv_q(rate);
    encoder_->max_b_frames = 2;
    encoder_->thread_count = 1;
    encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_BITEXACT;
    // Otherwise x264's AVX-512 code gives other pixels from run to run. Other encoders have no such option.
    av_opt_set(encoder_->priv_data, "x264-params", "cpu-independent=1", 0);
    ffmpeg::check(avcodec_open2(encoder_.get(), found, nullptr), action);

    AVFormatContext* container = nullptr;
    ffmpeg::check(avformat_alloc_output_context2(&container, nullptr, "mp4", nullptr), action);
    container_.reset(container);
    AVStream* stream = avformat_new_stream(container, nullptr);
    if (stream == nullptr) throw ffmpeg::OutOfMemory();
    ffmpeg::check(avcodec_parameters_from_context(stream->codecpar, encoder_.get()), action);
    ffmpeg::check(avio_open(&container->pb, ("file:" + file.string()).c_str(), AVIO_FLAG_WRITE), action);
    ffmpeg::check(avformat_write_header(container, nullptr), action);
  }

  ffmpeg::Owned<AVFrame> blank_frame() const {
    auto frame = ffmpeg::own(av_frame_alloc());
    frame->format = encoder_->pix_fmt;
    frame->width = encoder_->width;
    frame->height = encoder_->height;
    if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
    return frame;
  }

  void write(AVFrame& frame) {
    frame.pts = frames_++;
    send(&frame);
  }

  void finish() {
    send(nullptr);
    ffmpeg::check(av_write_trailer(container_.get()), action);
  }

 private:
  static constexpr std::string_view action = "cannot write a video";

  void send(const AVFrame* frame) {
    ffmpeg::check(avcodec_send_frame(encoder_.get(), frame), action);
    const auto packet = ffmpeg::own(av_packet_alloc());
    while (avcodec_receive_packet(encoder_.get(), packet.get()) == 0) {
      packet->duration = 1;
      av_packet_rescale_ts(packet.get(), encoder_->time_base, container_->streams[0]->time_base);
      ffmpeg::check(av_interleaved_write_frame(container_.get(), packet.get()), action);
    }
  }

  ffmpeg::Owned<AVCodecContext> encoder_;
  ffmpeg::Owned<AVFormatContext> container_;
  std::int64_t frames_ = 0;
};

// YUV 4:2:0 needs even sides.
Size reduced(Size size, int short_side) {
  const double scale = std::min(1.0, 1.0 * short_side / std::min(size.height, size.width));
  const auto even = [&](int side) {
    return 2 * std::max(1, static_cast<int>(std::lround(side * scale)) / 2);
  };
  return {.height = even(size.height), .width = even(size.width)};
}

}  // namespace

void write_video(const fs::path& file, Size size, int frames, int fps, const Painter& paint) {
  AtomicFile atomic(file);
  Encoder encoder(atomic.temporary(), "mpeg4", size, {fps, 1});
  for (int time = 0; time < frames; ++time) {
    const auto frame = encoder.blank_frame();
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) {
        const std::array<double, 3> colour = paint(time, x, y);
        for (int plane = 0; plane < 3; ++plane) {
          const int shift = plane > 0 ? 1 : 0;
          frame->data[plane][(y >> shift) * frame->linesize[plane] + (x >> shift)] =
              static_cast<std::uint8_t>(colour[plane]);
        }
      }
    }
    encoder.write(*frame);
  }
  encoder.finish();
  atomic.commit();
}

double write_thin_copy(const VideoSource& source, const fs::path& file, const Thinning& thinning) {
  AtomicFile atomic(file);
  std::optional<Encoder> encoder;
  ffmpeg::Owned<SwsContext> scaler;
  double seconds = 0;
  double rate = 0;
  std::vector<std::size_t> frames;  // A frame that is held for long comes more than once.
  const auto choose = [&](const FrameTimes& times) {
    encoder.reset();
    seconds = times.seconds();
    rate = std::min({times.fps, thinning.max_fps, static_cast<double>(thinning.max_frames) / seconds});
    frames.clear();
    while (times.frames > 0 && frames.size() < thinning.max_frames) {
      const std::size_t frame = times.shown_at(static_cast<double>(frames.size()) / rate);
      if (frame >= times.frames) break;
      frames.push_back(frame);
    }
    std::vector<std::size_t> distinct;
    std::ranges::unique_copy(frames, std::back_inserter(distinct));
    return distinct;
  };
  read_chosen_frames(source, choose, [&](std::size_t number, ImageView image) {
    if (!encoder)
      encoder.emplace(atomic.temporary(), "libx264", reduced(image.size, thinning.short_side),
                      av_d2q(rate, 30000));
    const auto frame = encoder->blank_frame();
    scaler = ffmpeg::own(sws_getCachedContext(scaler.release(), image.size.width, image.size.height,
                                              AV_PIX_FMT_RGB24, frame->width, frame->height,
                                              AV_PIX_FMT_YUV420P, SWS_BICUBIC, nullptr, nullptr, nullptr));
    const std::array<const std::uint8_t*, 4> planes = {image.pixels};
    const std::array<int, 4> strides = {static_cast<int>(image.stride)};
    sws_scale(scaler.get(), planes.data(), strides.data(), 0, image.size.height, frame->data,
              frame->linesize);
    for (auto times = std::ranges::count(frames, number); times > 0; --times) encoder->write(*frame);
  });
  encoder.value().finish();
  encoder.reset();
  atomic.commit();
  return seconds;
}

}  // namespace reelmark::video
