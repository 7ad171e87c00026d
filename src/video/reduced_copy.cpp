#include "video/reduced_copy.hpp"

#include <cmath>
#include <fstream>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/frames.hpp"
#include "video/encoder.hpp"

namespace reelmark::video {
namespace {

// The copy's timestamps only number its frames.
constexpr int copy_fps = 25;
constexpr std::size_t key_frame_distance = 12;

// MPEG-4 is in every FFmpeg, and decodes several times faster than H.264. The quantiser is a fixed 2, the
// finest that is in common use.
Encoder copy_encoder(const fs::path& file, Size size) {
  return {file,
          "mpeg4",
          size,
          {copy_fps, 1},
          {{"flags", "+qscale"},
           {"global_quality", std::to_string(2 * FF_QP2LAMBDA)},
           {"g", std::to_string(key_frame_distance)},
           {"bf", "0"}}};
}

// The checksum goes in a box that players pass over.
void append_checksum(const fs::path& file) {
  std::ofstream out(file, std::ios::binary | std::ios::app);
  out << std::string(3, '\0') << static_cast<char>(8 + checksum_bytes) << "free" << std::flush;
  out << checksum_after(MappedFile(file).bytes());
  out.close();
  if (!out) fail("cannot write a video in {}", file.parent_path().string());
}

}  // namespace

std::optional<Size> copy_size(Size source, const LeastSize& least) {
  const double height = source.height;
  const double width = source.width;
  const double scale = std::max({least.short_side / std::min(height, width), least.sides.height / height,
                                 least.sides.width / width, std::sqrt(least.area / (height * width))});
  if (scale * scale > 0.5) return std::nullopt;
  // YUV 4:2:0 needs even sides.
  const auto even = [&](double side) { return 2 * static_cast<int>(std::ceil(side * scale / 2 - 1e-9)); };
  return Size{.height = even(height), .width = even(width)};
}

bool write_reduced_copy(const VideoSource& source, const fs::path& file, const LeastSize& least) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  source.require_frames(reader->advance() ? 1 : 0);
  const std::optional<Size> size = copy_size(reader->rgb().size, least);
  if (!size) return false;

  AtomicFile atomic(file);
  {
    Encoder encoder = copy_encoder(atomic.temporary(), *size);
    FrameResizer resizer(*size, Filter::bilinear, true);
    std::vector<std::uint8_t> pixels(size->bytes() + AV_INPUT_BUFFER_PADDING_SIZE);
    for (bool has_frame = true; has_frame; has_frame = reader->advance()) {
      resizer.apply(reader->rgb(), pixels.data());
      encoder.write(
          *encoder.frame_of({.pixels = pixels.data(), .size = *size, .stride = rgb_bytes * size->width},
                            SWS_BICUBIC | SWS_ACCURATE_RND | SWS_BITEXACT));
    }
    encoder.finish();
  }
  source.require_unchanged();
  append_checksum(atomic.temporary());
  atomic.commit();
  return true;
}

void read_copied_frames(const fs::path& file, std::span<const std::size_t> wanted,
                        const std::function<void(std::size_t place, ImageView image)>& take) {
  std::unique_ptr<FrameReader> reader;
  std::size_t next = 0;  // The frame that the reader gives next.
  for (std::size_t place = 0; place < wanted.size(); ++place) {
    if (!reader || wanted[place] > next + key_frame_distance) {
      next = wanted[place];
      reader.reset();
      reader = open_video({.path = file, .segment = {.start = static_cast<double>(next) / copy_fps}});
    }
    for (; next <= wanted[place]; ++next) {
      if (!reader->advance()) throw VideoError("is too short");
    }
    if (reader->damaged_frames() > 0) throw VideoError("is damaged");
    take(place, reader->rgb());
  }
}

}  // namespace reelmark::video
