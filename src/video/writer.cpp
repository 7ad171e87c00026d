#include "reelmark/video/writer.hpp"

#include "ffmpeg.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"

namespace reelmark {
namespace {

using ffmpeg::check;

class VideoWriter {
 public:
  VideoWriter(const fs::path& file, Size size, int fps) {
    ffmpeg::start_listening();
    const AVCodec* codec = avcodec_find_encoder(AV_CODEC_ID_MPEG4);
    if (codec == nullptr) fail("this FFmpeg has no MPEG-4 encoder");
    encoder_ = ffmpeg::own(avcodec_alloc_context3(codec));
    encoder_->width = size.width;
    encoder_->height = size.height;
    encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder_->time_base = {1, fps};
    encoder_->max_b_frames = 2;
    encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_BITEXACT;
    check(avcodec_open2(encoder_.get(), codec, nullptr), action);

    AVFormatContext* container = nullptr;
    check(avformat_alloc_output_context2(&container, nullptr, "mp4", nullptr), action);
    container_.reset(container);
    AVStream* stream = avformat_new_stream(container, nullptr);
    if (stream == nullptr) throw std::bad_alloc();
    check(avcodec_parameters_from_context(stream->codecpar, encoder_.get()), action);
    check(avio_open(&container->pb, ("file:" + file.string()).c_str(), AVIO_FLAG_WRITE), action);
    check(avformat_write_header(container, nullptr), action);
  }

  // A null frame ends the file.
  void write(const AVFrame* frame) {
    check(avcodec_send_frame(encoder_.get(), frame), action);
    const auto packet = ffmpeg::own(av_packet_alloc());
    while (avcodec_receive_packet(encoder_.get(), packet.get()) == 0) {
      packet->duration = 1;
      av_packet_rescale_ts(packet.get(), encoder_->time_base, container_->streams[0]->time_base);
      check(av_interleaved_write_frame(container_.get(), packet.get()), action);
    }
    if (frame == nullptr) check(av_write_trailer(container_.get()), action);
  }

 private:
  static constexpr std::string_view action = "cannot write a synthetic video";

  ffmpeg::Owned<AVCodecContext> encoder_;
  ffmpeg::Owned<AVFormatContext> container_;
};

}  // namespace

void write_video(const fs::path& file, Size size, int frames, int fps, const Painter& paint) {
  AtomicFile atomic(file);
  VideoWriter writer(atomic.temporary(), size, fps);
  for (int time = 0; time < frames; ++time) {
    const auto frame = ffmpeg::own(av_frame_alloc());
    frame->format = AV_PIX_FMT_YUV420P;
    frame->width = size.width;
    frame->height = size.height;
    frame->pts = time;
    if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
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
    writer.write(frame.get());
  }
  writer.write(nullptr);
  atomic.commit();
}

}  // namespace reelmark
