#include "video/reduced_copy.hpp"

#include "video/decoding.hpp"

namespace reelmark::test {
namespace {

class ReducedCopy : public Decode {
 protected:
  static std::vector<std::string> copied(const fs::path& file, const std::vector<std::size_t>& wanted) {
    std::vector<std::string> frames;
    read_copied_frames(file, wanted, [&](std::size_t, ImageView image) { frames.push_back(packed(image)); });
    return frames;
  }

  static double mean_error(std::string_view a, std::string_view b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i)
      sum += std::abs(static_cast<std::uint8_t>(a[i]) - static_cast<std::uint8_t>(b.at(i)));
    return sum / static_cast<double>(a.size());
  }
};

TEST(CopySize, KeepsWhatIsAskedAndIsEmptyUnlessItHalvesThePixels) {
  EXPECT_EQ(copy_size({1080, 1920}, {.short_side = 270}), (Size{270, 480}));
  EXPECT_EQ(copy_size({1920, 1080}, {.sides = {256, 255}}), (Size{454, 256}));
  EXPECT_EQ(copy_size({1080, 1920}, {.short_side = 112, .area = 360 * 640}), (Size{360, 640}));
  EXPECT_EQ(copy_size({720, 1280}, {.short_side = 510}), std::nullopt);
  EXPECT_EQ(copy_size({240, 320}, {.short_side = 256}), std::nullopt);
}

TEST_F(ReducedCopy, HasTheSegmentsUprightFramesUnderTheSameNumbers) {
  ffmpeg("-f lavfi -i mandelbrot=s=320x192:r=25:end_pts=60 -t 4 -vf hue=H=3*t,boxblur=4 -crf 10",
         "plain.mp4");
  const fs::path file = ffmpeg("-display_rotation 90 -i plain.mp4 -c copy", "turned.mp4");
  ASSERT_TRUE(write_reduced_copy({.path = file, .segment = {.start = 1, .end = 3.5}}, here / "copy.mp4",
                                 {.short_side = 96}));
  const MappedFile expected(
      ffmpeg("-i turned.mp4 -vf scale=96:160:flags=bilinear -pix_fmt rgb24", "small.rgb"));
  const std::size_t bytes = Size{160, 96}.bytes();

  const std::vector<std::size_t> wanted = {3, 4, 11, 12, 13, 40, 62};
  const std::vector<std::string> frames = copied(here / "copy.mp4", wanted);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto error_from = [&](std::size_t frame) {
      return mean_error(frames.at(i), expected.bytes().substr(frame * bytes, bytes));
    };
    const std::size_t own = 25 + wanted[i];
    EXPECT_LT(error_from(own), 4) << own;
    EXPECT_LT(error_from(own), std::min(error_from(own - 1), error_from(own + 1))) << own;
  }
  EXPECT_TRUE(mentions(message_of<VideoError>([&] { copied(here / "copy.mp4", {63}); }), {"too short"}));
}

TEST_F(ReducedCopy, IsTheSameEachTimeAndASeekGivesTheFramesOfASequentialDecode) {
  const VideoSource source{.path = fixture("h264/high.mp4")};
  for (const char* name : {"a.mp4", "b.mp4"}) write_reduced_copy(source, here / name, {.short_side = 48});
  EXPECT_TRUE(read_bytes(here / "a.mp4") == read_bytes(here / "b.mp4"));
  const std::vector<Digest> all = frames_of({.path = here / "a.mp4"});
  ASSERT_EQ(all.size(), 50);
  for (std::size_t frame = 0; frame < all.size(); ++frame)
    EXPECT_EQ(digest_of(copied(here / "a.mp4", {frame}).at(0)), all[frame]) << frame;
}

}  // namespace
}  // namespace reelmark::test
