#include "video/writer.hpp"

#include <algorithm>
#include <cmath>

#include "core/files.hpp"
#include "reelmark/video/frames.hpp"
#include "video/encoder.hpp"
#include "video/thin_copy.hpp"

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

void write_video(const fs::path& file, Size size, int frames, int fps, const Painter& paint) {
  AtomicFile atomic(file);
  Encoder encoder(atomic.temporary(), "mpeg4", size, {fps, 1});
  for (int time = 0; time < frames; ++time) {
    const auto frame = encoder.blank_frame();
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
    encoder.write(*frame);
  }
  encoder.finish();
  atomic.commit();
}

double write_thin_copy(const VideoSource& source, const fs::path& file, const Thinning& thinning) {
  AtomicFile atomic(file);
  std::optional<Encoder> encoder;
  // Otherwise x264's AVX-512 code gives other pixels from run to run.
  const std::map<std::string, std::string> options = {{"x264-params", "cpu-independent=1"}};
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
                      av_d2q(rate, 30000), options);
    const auto frame = encoder->frame_of(image);
    for (auto times = std::ranges::count(frames, number); times > 0; --times) encoder->write(*frame);
  });
  encoder.value().finish();
  encoder.reset();
  atomic.commit();
  return seconds;
}

}  // namespace reelmark::video
