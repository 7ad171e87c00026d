#pragma once

#include "core/bytes.hpp"
#include "helpers/program.hpp"
#include "reelmark/core/hash.hpp"
#include "reelmark/video/clips.hpp"

namespace reelmark::test {

inline std::string packed(ImageView image) {
  std::string bytes;
  for (int y = 0; y < image.size.height; ++y)
    bytes += bytes_of(std::span(image.row(y), rgb_bytes * image.size.width));
  return bytes;
}

inline std::vector<Digest> frames_of(const VideoSource& source) {
  std::vector<Digest> frames;
  for (const auto reader = open_video(source); reader->advance();)
    frames.push_back(digest_of(packed(reader->rgb())));
  return frames;
}

// The ffmpeg program makes the inputs and the expected pixels.
class Decode : public ::testing::Test {
 protected:
  void SetUp() override {
    if (shell(here, "ffmpeg -h encoder=libx264 | grep -q ^Encoder").code != 0)
      GTEST_SKIP() << "needs ffmpeg with libx264";
  }

  fs::path ffmpeg(const std::string& arguments, const std::string& output) const {
    const Finished finished = shell(here, fmt::format("ffmpeg -v error -y {} {}", arguments, output));
    EXPECT_EQ(finished.code, 0) << finished.log;
    return here / output;
  }

  // 100 frames at 25 fps, with a key frame every 12.
  fs::path encode(const std::string& options, const std::string& name) const {
    return ffmpeg("-f lavfi -i testsrc2=s=96x64:r=25:d=4 -g 12 " + options, name);
  }

  void expect_pixels_of_ffmpeg(const fs::path& file, std::size_t max_frames = 1000) const {
    const MappedFile expected(ffmpeg(
        fmt::format("-i {} -fps_mode passthrough -frames:v {} -pix_fmt rgb24", shell_word(file), max_frames),
        "pixels.rgb"));
    std::string_view left = expected.bytes();
    const auto reader = open_video({.path = file});
    for (std::size_t frame = 0; frame < max_frames && reader->advance(); ++frame) {
      const std::string ours = packed(reader->rgb());
      ASSERT_TRUE(left.starts_with(ours)) << file << ", frame " << frame;
      left.remove_prefix(ours.size());
    }
    EXPECT_EQ(left.size(), 0) << file;
  }

  static std::string failure(const fs::path& file, Segment segment = {}) {
    return message_of<VideoError>(
        [&] { decode_views({.path = file, .segment = segment}, std::vector<View>(1)); });
  }

  Scratch here;
};

}  // namespace reelmark::test
