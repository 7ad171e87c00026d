#include "video/writer.hpp"

#include "core/files.hpp"
#include "video/encoder.hpp"

namespace reelmark::video {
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

}  // namespace reelmark::video
