#include "video/thin_copy.hpp"
#include <algorithm>
#include <array>
#include <cmath>
#include "core/files.hpp"
#include "reelmark/video/frames.hpp"
#include "video/encoder.hpp"

namespace reelmark::video {

namespace {

// YUV 4:2:0 needs even sides.
Size reduced(Size size, int short_side) {
  const double scale = std::min(1.0, 1.0 * short_side / std::min(size.height, size.width));
  const auto even = [&](int side) {
    return 2 * std::max(1, static_cast<int>(std::lround(side * scale)) / 2);
  };
  return {.height = even(size.height), .width = even(size.width)};
}

}  // namespace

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
