#include "video/pictures.hpp"
#include <malloc.h>
#include "helpers/program.hpp"
#include "reelmark/core/hash.hpp"
#include "video/thin_copy.hpp"
#include "video/writer.hpp"

namespace reelmark::test {

namespace {

std::string probed(const Scratch& here, const std::string& entries, const std::string& file) {
  return trimmed(
      shell(here, fmt::format("ffprobe -v error -show_entries stream={} -of csv=p=0 {}", entries, file)).out);
}

TEST(Pictures, AJpegKeepsItsColoursAndIsNeverEnlarged) {
  const Scratch here;
  const Size size = {.height = 360, .width = 640};
  std::vector<std::uint8_t> red(size.bytes());
  for (std::size_t i = 0; i < red.size(); i += 3) red[i] = 250;
  const ImageView image = {.pixels = red.data(), .size = size, .stride = rgb_bytes * size.width};
  here.write("small.jpg", JpegEncoder(224)(image));
  here.write("same.jpg", JpegEncoder(448)(image));
  EXPECT_EQ(probed(here, "width,height", "small.jpg"), "398,224");
  EXPECT_EQ(probed(here, "width,height", "same.jpg"), "640,360");
  const std::string pixels = shell(here, "ffmpeg -v error -i small.jpg -f rawvideo -pix_fmt rgb24 -").out;
  EXPECT_NEAR(static_cast<std::uint8_t>(pixels.at(0)), 250, 3);
  EXPECT_NEAR(static_cast<std::uint8_t>(pixels.at(2)), 0, 3);
}

TEST(Pictures, AThinCopyDoesNotDependOnWhatMemoryHeldBefore) {
  const Scratch here;
  for (const Size size : {Size{.height = 32, .width = 32}, {.height = 50, .width = 86}}) {
    write_video(here / "a.mp4", size, 40, 2, [](int time, int x, int y) {
      return std::array<double, 3>{(x + 3 * time) * y % 255 * 1.0, 99, 140};
    });
    std::set<Digest> copies;
    for (const int filling : {1, 77, 200, 0}) {
      ::mallopt(M_PERTURB, filling);
      write_thin_copy({.path = here / "a.mp4"}, here / "copy.mp4", {});
      copies.insert(digest_of(read_bytes(here / "copy.mp4")));
    }
    EXPECT_EQ(copies.size(), 1) << size.width;
  }
}

TEST(Pictures, AThinCopyOfALongVideoKeepsItsLength) {
  const Scratch here;
  write_video(here / "long.mp4", {.height = 16, .width = 16}, 4096, 2,
              [](int, int, int) { return std::array{99.0, 128.0, 128.0}; });
  EXPECT_EQ(write_thin_copy({.path = here / "long.mp4"}, here / "copy.mp4", {}), 2048);
  EXPECT_EQ(probed(here, "avg_frame_rate,nb_frames", "copy.mp4"), "1/2,1024");
}

}  // namespace

}  // namespace reelmark::test
