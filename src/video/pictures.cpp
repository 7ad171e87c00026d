#include "video/pictures.hpp"
#include <turbojpeg.h>
#include <cmath>
#include <utility>
#include "core/bytes.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::video {

JpegEncoder::JpegEncoder(int short_side)
    : short_side_(short_side), compressor_(tj3Init(TJINIT_COMPRESS), tj3Destroy) {
  if (!compressor_) throw std::bad_alloc();
  tj3Set(compressor_.get(), TJPARAM_QUALITY, 85);
  tj3Set(compressor_.get(), TJPARAM_SUBSAMP, TJSAMP_420);
  tj3Set(compressor_.get(), TJPARAM_NOREALLOC, 1);
}

std::string JpegEncoder::operator()(ImageView image) {
  if (const double scale = 1.0 * short_side_ / std::min(image.size.height, image.size.width); scale < 1) {
    const Size size = {.height = static_cast<int>(std::lrint(image.size.height * scale)),
                       .width = static_cast<int>(std::lrint(image.size.width * scale))};
    if (std::exchange(from_, image.size) != image.size)
      resizer_.emplace(from_, size, Window{.size = size}, Filter::bicubic, true);
    small_.resize(size.bytes());
    resizer_->apply(image, small_.data());
    image = {.pixels = small_.data(), .size = size, .stride = rgb_bytes * size.width};
  }
  std::size_t bytes = tj3JPEGBufSize(image.size.width, image.size.height, TJSAMP_420);
  const auto buffer = std::make_unique_for_overwrite<unsigned char[]>(bytes);
  unsigned char* start = buffer.get();
  if (tj3Compress8(compressor_.get(), image.pixels, image.size.width, static_cast<int>(image.stride),
                   image.size.height, TJPF_RGB, &start, &bytes) != 0)
    fail<VideoError>("has a frame that cannot become a JPEG: {}", tj3GetErrorStr(compressor_.get()));
  return {start, start + bytes};
}

std::string wav_file(std::span<const float> samples, int rate) {
  std::vector<std::int16_t> values;
  for (const float sample : samples)
    values.push_back(static_cast<std::int16_t>(std::lrint(32767 * std::clamp(sample, -1.0F, 1.0F))));
  const auto size = static_cast<std::int32_t>(2 * values.size());
  constexpr std::int32_t pcm_in_one_channel = 1 | 1 << 16;
  constexpr std::int32_t two_bytes_of_16_bits = 2 | 16 << 16;
  return fmt::format("RIFF{}WAVEfmt {}data{}{}", bytes_of(std::array{36 + size}),
                     bytes_of(std::array{16, pcm_in_one_channel, rate, 2 * rate, two_bytes_of_16_bits}),
                     bytes_of(std::array{size}), bytes_of(values));
}

}  // namespace reelmark::video
