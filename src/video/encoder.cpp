#include "video/encoder.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::video {

namespace {

using ffmpeg::check;

constexpr std::string_view action = "cannot write a video";

}  // namespace

Encoder::Encoder(const std::filesystem::path& file, const char* codec, Size size, AVRational rate) {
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
  check(avcodec_open2(encoder_.get(), found, nullptr), action);

  AVFormatContext* container = nullptr;
  check(avformat_alloc_output_context2(&container, nullptr, "mp4", nullptr), action);
  container_.reset(container);
  AVStream* stream = avformat_new_stream(container, nullptr);
  if (stream == nullptr) throw ffmpeg::OutOfMemory();
  check(avcodec_parameters_from_context(stream->codecpar, encoder_.get()), action);
  check(avio_open(&container->pb, ("file:" + file.string()).c_str(), AVIO_FLAG_WRITE), action);
  check(avformat_write_header(container, nullptr), action);
}

ffmpeg::Owned<AVFrame> Encoder::blank_frame() const {
  auto frame = ffmpeg::own(av_frame_alloc());
  frame->format = encoder_->pix_fmt;
  frame->width = encoder_->width;
  frame->height = encoder_->height;
  if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
  return frame;
}

void Encoder::write(AVFrame& frame) {
  frame.pts = frames_++;
  send(&frame);
}

void Encoder::finish() {
  send(nullptr);
  check(av_write_trailer(container_.get()), action);
}

void Encoder::send(const AVFrame* frame) {
  check(avcodec_send_frame(encoder_.get(), frame), action);
  const auto packet = ffmpeg::own(av_packet_alloc());
  while (avcodec_receive_packet(encoder_.get(), packet.get()) == 0) {
    packet->duration = 1;
    av_packet_rescale_ts(packet.get(), encoder_->time_base, container_->streams[0]->time_base);
    check(av_interleaved_write_frame(container_.get(), packet.get()), action);
  }
}

}  // namespace reelmark::video
