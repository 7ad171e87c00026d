#include "decoder.hpp"

#include "reelmark/support/error.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark {

Decoder::Decoder(AVCodecID id, const AVStream* stream) {
  constexpr std::int64_t most_pixels = std::int64_t{8192} * 8192;
  const AVCodec* codec = avcodec_find_decoder(id);
  if (codec == nullptr) fail<VideoError>("this FFmpeg has no decoder for {}", avcodec_get_name(id));
  context_ = ffmpeg::own(avcodec_alloc_context3(codec));
  if (stream != nullptr) {
    ffmpeg::check(avcodec_parameters_to_context(context_.get(), stream->codecpar), "cannot be decoded");
    context_->pkt_timebase = stream->time_base;
  } else {
    context_->err_recognition = AV_EF_EXPLODE;  // Or half a JPEG passes for a whole one.
  }
  context_->thread_count = 1;
  context_->max_pixels = most_pixels;
  ffmpeg::check(avcodec_open2(context_.get(), codec, nullptr), "cannot be decoded");
}

void Decoder::send(const AVPacket* packet) {
  const int status = avcodec_send_packet(context_.get(), packet);
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  if (status < 0) ++damaged_frames_;
}

const AVFrame* Decoder::receive() {
  constexpr int most_errors_in_a_row = 64;
  int status = 0;
  for (int errors = 0; errors < most_errors_in_a_row; ++errors) {
    status = avcodec_receive_frame(context_.get(), frame_.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return nullptr;
    if (status < 0 || frame_->decode_error_flags != 0 || (frame_->flags & AV_FRAME_FLAG_CORRUPT) != 0) {
      ++damaged_frames_;
    }
    if (status >= 0) break;
  }
  ffmpeg::check(status, "cannot be decoded");
  return frame_.get();
}

}  // namespace reelmark
