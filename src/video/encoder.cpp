#include "video/encoder.hpp"

#include <array>

#include "reelmark/core/error.hpp"

namespace reelmark::video {
namespace {

constexpr std::string_view encoding = "cannot be encoded";

}  // namespace

Encoder::Encoder(const std::filesystem::path& file, const char* codec, Size size, AVRational rate,
                 const std::map<std::string, std::string>& options)
    : folder_(file.parent_path()) {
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
  for (const auto& [name, value] : options) {
    if (av_opt_set(encoder_.get(), name.c_str(), value.c_str(), AV_OPT_SEARCH_CHILDREN) < 0)
      fail("this FFmpeg's encoder {} does not take {} = {}", codec, name, value);
  }
  ffmpeg::check(avcodec_open2(encoder_.get(), found, nullptr), encoding);

  AVFormatContext* container = nullptr;
  check_written(avformat_alloc_output_context2(&container, nullptr, "mp4", nullptr));
  container_.reset(container);
  AVStream* stream = avformat_new_stream(container, nullptr);
  if (stream == nullptr) throw ffmpeg::OutOfMemory();
  check_written(avcodec_parameters_from_context(stream->codecpar, encoder_.get()));
  check_written(avio_open(&container->pb, ("file:" + file.string()).c_str(), AVIO_FLAG_WRITE));
  check_written(avformat_write_header(container, nullptr));
}

ffmpeg::Owned<AVFrame> Encoder::blank_frame() const {
  auto frame = ffmpeg::own(av_frame_alloc());
  frame->format = encoder_->pix_fmt;
  frame->width = encoder_->width;
  frame->height = encoder_->height;
  if (av_frame_get_buffer(frame.get(), 0) < 0) throw ffmpeg::OutOfMemory();
  return frame;
}

ffmpeg::Owned<AVFrame> Encoder::frame_of(ImageView image, int scaler_flags) {
  auto frame = blank_frame();
  scaler_ = ffmpeg::own(sws_getCachedContext(scaler_.release(), image.size.width, image.size.height,
                                             AV_PIX_FMT_RGB24, frame->width, frame->height,
                                             AV_PIX_FMT_YUV420P, scaler_flags, nullptr, nullptr, nullptr));
  const std::array<const std::uint8_t*, 4> planes = {image.pixels};
  const std::array<int, 4> strides = {static_cast<int>(image.stride)};
  sws_scale(scaler_.get(), planes.data(), strides.data(), 0, image.size.height, frame->data, frame->linesize);
  return frame;
}

void Encoder::write(AVFrame& frame) {
  frame.pts = frames_++;
  frame.quality = encoder_->global_quality;
  send(&frame);
}

void Encoder::finish() {
  send(nullptr);
  check_written(av_write_trailer(container_.get()));
}

void Encoder::send(const AVFrame* frame) {
  ffmpeg::check(avcodec_send_frame(encoder_.get(), frame), encoding);
  const auto packet = ffmpeg::own(av_packet_alloc());
  while (avcodec_receive_packet(encoder_.get(), packet.get()) == 0) {
    packet->duration = 1;
    av_packet_rescale_ts(packet.get(), encoder_->time_base, container_->streams[0]->time_base);
    check_written(av_interleaved_write_frame(container_.get(), packet.get()));
  }
}

void Encoder::check_written(int status) const {
  if (status >= 0) return;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
  av_strerror(status, reason.data(), reason.size());
  fail("cannot write a video in {}: {}", folder_.string(), reason.data());
}

}  // namespace reelmark::video
