#include "video/rgb_converter.hpp"

#include <array>
#include <cstring>

#include "reelmark/core/error.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::video {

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
