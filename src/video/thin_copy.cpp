#include "reelmark/video/thin_copy.hpp"
#include <algorithm>
#include <array>
#include <cmath>
#include "encoder.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/video/frames.hpp"

namespace reelmark {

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
  const auto choose = [&](FrameReader::Survey survey) {
    encoder.reset();
    seconds = static_cast<double>(survey.frames) / survey.fps;
    rate = std::min({survey.fps, thinning.most_fps, static_cast<double>(thinning.most_frames) / seconds});
    std::vector<std::size_t> frames;
    while (frames.size() < thinning.most_frames) {
      const auto frame =
          static_cast<std::size_t>(static_cast<double>(frames.size()) * survey.fps / rate + 1e-6);
      if (frame >= survey.frames) break;
      frames.push_back(frame);
    }
    return frames;
  };
  read_chosen_frames(source, choose, [&](std::size_t, ImageView image) {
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
    encoder->write(*frame);
  });
  encoder.value().finish();
  encoder.reset();
  atomic.commit();
  return seconds;
}

}  // namespace reelmark
