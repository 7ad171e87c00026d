#include "video/decoder.hpp"

#include <cstring>

#include "reelmark/core/error.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::video {

Decoder::Decoder(AVCodecID id, const AVStream* stream) {
  constexpr std::int64_t max_pixels = std::int64_t{8192} * 8192;
  const AVCodec* codec = avcodec_find_decoder(id);
  if (codec == nullptr) fail<VideoError>("this FFmpeg has no decoder for {}", avcodec_get_name(id));
  context_ = ffmpeg::own(avcodec_alloc_context3(codec));
  if (stream != nullptr) {
    ffmpeg::check(avcodec_parameters_to_context(context_.get(), stream->codecpar), "cannot be decoded");
    context_->pkt_timebase = stream->time_base;
    const AVPacketSideData* margins = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, AV_PKT_DATA_FRAME_CROPPING);
    if (margins != nullptr && margins->size >= sizeof(Margins))
      std::memcpy(margins_.data(), margins->data, sizeof(Margins));
  } else {
    context_->err_recognition = AV_EF_EXPLODE;  // Otherwise a truncated JPEG decodes without error.
  }
  context_->thread_count = 1;
  context_->max_pixels = max_pixels;
  ffmpeg::check(avcodec_open2(context_.get(), codec, nullptr), "cannot be decoded");
}

void Decoder::note(int status, bool is_concealed) {
  if (status == AVERROR(ENOMEM)) throw ffmpeg::OutOfMemory();
  ffmpeg::require_memory(status < 0 || is_concealed);
  if (status < 0 || is_concealed) ++damaged_frames_;
}

void Decoder::send(const AVPacket* packet) { note(avcodec_send_packet(context_.get(), packet), false); }

// Rounds the crop to whole chroma samples, as the ffmpeg program does.
void Decoder::crop() {
  const auto [top, bottom, left, right] = margins_;
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame_->format));
  const std::int64_t down = -(std::int64_t{1} << format.log2_chroma_h);
  const std::int64_t across = -(std::int64_t{1} << format.log2_chroma_w);
  const std::int64_t height = (std::int64_t{frame_->height} - top - bottom) & down;
  const std::int64_t width = (std::int64_t{frame_->width} - left - right) & across;
  if (height <= 0 || width <= 0) throw VideoError("states a crop that leaves nothing of its frames");
  frame_->crop_top = top & down;
  frame_->crop_left = left & across;
  frame_->crop_bottom = frame_->height - height - frame_->crop_top;
  frame_->crop_right = frame_->width - width - frame_->crop_left;
  ffmpeg::check(av_frame_apply_cropping(frame_.get(), AV_FRAME_CROP_UNALIGNED), "cannot be cropped");
}

const AVFrame* Decoder::receive() {
  constexpr int max_errors_in_a_row = 64;
  int status = 0;
  for (int errors = 0; errors < max_errors_in_a_row; ++errors) {
    status = avcodec_receive_frame(context_.get(), frame_.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return nullptr;
    note(status, frame_->decode_error_flags != 0 || (frame_->flags & AV_FRAME_FLAG_CORRUPT) != 0);
    if (status >= 0) break;
  }
  ffmpeg::check(status, "cannot be decoded");
  if (crops()) crop();
  return frame_.get();
}

}  // namespace reelmark::video
