#include "video/windows.hpp"
#include "video/decoding.hpp"

namespace reelmark::test {
namespace {

using Windows = Decode;
using WindowFrames = std::vector<std::vector<int>>;

TEST_F(Windows, TakeTheFramesOfTheirTime) {
  // Eleven frames at 4 fps, whose brightness is their number.
  const fs::path file = ffmpeg(
      "-f lavfi -i color=s=16x8:r=4:d=2.75,format=gbrp,geq=r=N:g=N:b=N -c:v ffv1 -pix_fmt bgr0", "count.mkv");
  const auto frames = [&](const std::string& keys, double step) {
    View view{.short_side = 8, .crop = {.height = 8, .width = 8}};
    view.apply(here.toml(keys));
    WindowFrames all;
    slide_windows({.path = file}, view, step, [&](std::span<const std::uint8_t> pixels) {
      all.emplace_back();
      for (std::size_t i = 0; i < pixels.size(); i += view.crop.bytes()) all.back().push_back(pixels[i]);
    });
    return all;
  };
  EXPECT_EQ(frames("frames = 4", 1), (WindowFrames{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 10}}));
  EXPECT_EQ(frames("frames = 2\ncrops = 2", 2), (WindowFrames{{0, 4, 0, 4}, {8, 8, 8, 8}}));
  EXPECT_EQ(frames("frames = 4\nstride = 2", 1), (WindowFrames{{0, 0, 2, 4}, {2, 4, 6, 8}, {6, 8, 10, 10}}));
  EXPECT_EQ(frames("frames = 2\nfps = 8", 1.5), (WindowFrames{{2, 3}, {8, 9}}));
  EXPECT_EQ(frames("frames = 2\nstride = 1", 100), (WindowFrames{{0, 0}}));
  EXPECT_EQ(frames("frames = 1", 0.125).size(), 22);
}

}  // namespace
}  // namespace reelmark::test
