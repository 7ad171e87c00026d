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

void RgbConverter::prepare(const Format& format) {
  const auto [height, width] = format.size;
  const auto pixels = static_cast<AVPixelFormat>(format.pixels);
  // Bicubic, which only the chroma planes can need, is the ffmpeg program's default.
  scaler_.reset(sws_getContext(width, height, pixels, width, height, AV_PIX_FMT_RGB24, SWS_BICUBIC, nullptr,
                               nullptr, nullptr));
  ffmpeg::require_memory(!scaler_);
  if (!scaler_) fail<VideoError>("its pixel format ({}) cannot be converted to RGB", format.pixels);
  constexpr int unity = 1 << 16;
  const int* matrix = sws_getCoefficients(format.matrix);
  sws_setColorspaceDetails(scaler_.get(), matrix, format.range == AVCOL_RANGE_JPEG ? 1 : 0, matrix, 1, 0,
                           unity, unity);

  converted_ = ffmpeg::own(av_frame_alloc());
  converted_->format = AV_PIX_FMT_RGB24;
  converted_->height = height;
  converted_->width = width;
  if (av_frame_get_buffer(converted_.get(), 0) < 0) throw ffmpeg::OutOfMemory();
  format_ = format;
}

ImageView RgbConverter::convert(const AVFrame& frame) {
  const Format format{.size = {.height = frame.height, .width = frame.width},
                      .pixels = frame.format,
                      .matrix = frame.colorspace,
                      .range = frame.color_range};
  if (format != format_) prepare(format);
  ffmpeg::check(sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, converted_->data,
                          converted_->linesize),
                "cannot be converted to RGB");
  return turn_upright({.pixels = converted_->data[0], .size = format.size, .stride = converted_->linesize[0]},
                      frame);
}

ImageView RgbConverter::turn_upright(ImageView image, const AVFrame& frame) {
  const AVFrameSideData* display = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  std::array<std::int32_t, 9> matrix{};
  if (display == nullptr || display->size < sizeof(matrix)) return image;
  std::memcpy(matrix.data(), display->data, sizeof(matrix));

  // The matrix shows the pixel (x, y) at (a x + c y, b x + d y): a quarter turn, a flip, or both.
  const std::int64_t a = matrix[0];
  const std::int64_t b = matrix[1];
  const std::int64_t c = matrix[3];
  const std::int64_t d = matrix[4];
  const bool transposed = std::abs(b) > std::abs(a);
  const bool flip_x = (transposed ? b : a) < 0;
  const bool flip_y = (transposed ? c : d) < 0;
  if (!transposed && !flip_x && !flip_y) return image;

  const std::uint8_t* corner =
      image.row(flip_y ? image.size.height - 1 : 0) + (flip_x ? rgb_bytes * (image.size.width - 1) : 0);
  std::ptrdiff_t across = flip_x ? -rgb_bytes : rgb_bytes;
  std::ptrdiff_t down = flip_y ? -image.stride : image.stride;
  Size size = image.size;
  if (transposed) {
    std::swap(across, down);
    std::swap(size.height, size.width);
  }
  upright_.resize(size.bytes());
  std::uint8_t* out = upright_.data();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, out += rgb_bytes)
      std::memcpy(out, corner + y * down + x * across, rgb_bytes);
  }
  return {.pixels = upright_.data(), .size = size, .stride = rgb_bytes * size.width};
}

}  // namespace reelmark::video
