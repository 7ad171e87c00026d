#include "video/decoding.hpp"
#include "video/thin_copy.hpp"

namespace reelmark::test {
namespace {

using Frames = std::vector<std::size_t>;

class Pick : public Decode {
 protected:
  // Empty if the reader declines.
  static std::vector<Digest> picked(const fs::path& file, const Frames& wanted) {
    const auto reader = open_video({.path = file});
    reader->scan();
    std::vector<Digest> frames;
    const auto take = [&](std::size_t /*frame*/, ImageView image) {
      frames.push_back(digest_of(packed(image)));
    };
    return reader->pick(wanted, take) ? frames : std::vector<Digest>{};
  }

  static void expect_sequential_frames(const fs::path& file) {
    const std::vector<Digest> all = frames_of({.path = file});
    EXPECT_EQ(open_video({.path = file})->scan().frames, all.size()) << file;
    for (const std::size_t stride : {1, 7, 31}) {
      Frames wanted;
      std::vector<Digest> expected;
      for (std::size_t frame = (all.size() - 1) % stride; frame < all.size(); frame += stride) {
        wanted.push_back(frame);
        expected.push_back(all[frame]);
      }
      EXPECT_TRUE(picked(file, wanted) == expected) << file << ", every " << stride;
    }
  }

  std::vector<std::size_t> packet_starts(const fs::path& file) const {
    const Json probed =
        Json::parse(shell(here, "ffprobe -v error -show_packets -of json " + shell_word(file)).out);
    std::vector<std::size_t> starts;
    for (const Json& packet : probed["packets"])
      starts.push_back(std::stoul(packet["pos"].get<std::string>()));
    return starts;
  }

  void damage(const fs::path& file, std::size_t packet) const {
    std::string bytes = read_bytes(file);
    bytes.replace(packet_starts(file)[packet] + 100, 400, 400, '\xff');
    here.write(file, bytes);
  }
};

TEST_F(Pick, GivesTheFramesOfASequentialDecode) {
  for (const char* options :
       {"", "-bf 0", "-profile:v baseline", "-x264-params open-gop=1", "-flags +ildct",
        "-x264-params bframes=8:b-adapt=0:ref=8:direct=temporal:slices=3", "-x264-params intra-refresh=1"}) {
    SCOPED_TRACE(options);
    expect_sequential_frames(encode(options, "a.mp4"));
  }
  encode("", "a.mp4");
  for (const char* name : {"a.mkv", "a.ts", "a.avi", "a.h264"})
    expect_sequential_frames(ffmpeg("-i a.mp4 -c copy", name));
  expect_sequential_frames(ffmpeg("-ss 0.3 -i a.mp4 -c copy", "edit_list.mp4"));
}

TEST_F(Pick, FollowsAChangeOfSize) {
  const std::string first = read_bytes(encode("", "a.h264"));
  expect_sequential_frames(here.write("both.h264", first + read_bytes(encode("-s 48x32", "b.h264"))));
}

TEST_F(Pick, GivesTheFramesOfRealFiles) {
  const fs::path folder = real_videos() / "formats";
  if (!fs::exists(folder)) GTEST_SKIP() << "needs REELMARK_TEST_VIDEOS";
  for (const char* name : {"kinetics_R6llTwEh07w.mp4", "kinetics_SOX5yA1l24A.mp4", "ntu60_1080p.avi",
                           "edit_list_trimmed.mp4", "rotated_90.mov", "one_frame.mp4"})
    expect_sequential_frames(folder / name);
}

TEST_F(Pick, DeclinesWhatItCannotNumber) {
  encode("-c:v libx264", "whole.mkv");
  EXPECT_TRUE(picked(ffmpeg("-i whole.mkv -ss 0.2 -c copy -copyinkf", "cut.mkv"), {50}).empty());
  EXPECT_TRUE(picked(encode("-c:v mpeg4 -bf 2", "a.avi"), {50}).empty());
}

TEST_F(Pick, SeesOnlyDamageThatCanReachAWantedFrame) {
  const fs::path file = encode("-crf 5 -x264-params bframes=3:b-adapt=0", "a.h264");
  const std::vector<Digest> sound = frames_of({.path = file});
  // The second packet is frame 4, from which frames 1 to 3 are predicted.
  damage(file, 1);
  EXPECT_TRUE(picked(file, {1}).empty());
  EXPECT_TRUE(picked(file, {0, 13}) == (std::vector{sound[0], sound[13]}));

  const std::vector<View> views = {{.frames = 1}, {.frames = 16}};
  ASSERT_EQ(decode_views({.path = file}, std::span(views).first(1)).damaged_frames[0], 0);
  const DecodedVideo both = decode_views({.path = file}, views);
  EXPECT_EQ(both.damaged_frames[0], 0);
  EXPECT_GT(both.damaged_frames[1], 0);
}

// The fixture is 24 frames of FFmpeg's testsrc2, as IBBBPBBP three times.
TEST_F(Pick, AgreesWithASequentialDecodeWhateverBitOfAHeaderIsFlipped) {
  const std::string sound = read_bytes(fixture("reordered.mp4"));
  const Frames wanted = {2, 13, 20};
  constexpr std::size_t length_bytes = 4;
  constexpr std::size_t header_bits = 40;
  int compared = 0;
  for (const std::size_t start : packet_starts(fixture("reordered.mp4"))) {
    for (std::size_t bit = 0; bit < header_bits; ++bit) {
      std::string bytes = sound;
      char& byte = bytes[start + length_bytes + bit / 8];
      byte = static_cast<char>(byte ^ (0x80 >> bit % 8));
      const fs::path file = here.write("flipped.mp4", bytes);
      const std::vector<Digest> ours = picked(file, wanted);
      std::vector<Digest> all;
      const auto reader = open_video({.path = file});
      while (reader->advance()) all.push_back(digest_of(packed(reader->rgb())));
      if (ours.empty() || reader->damaged_frames() > 0) continue;
      ++compared;
      EXPECT_TRUE(all.size() == 24 && ours == (std::vector{all[2], all[13], all[20]}))
          << "bit " << bit << " of the packet at " << start << ", " << all.size() << " frames";
    }
  }
  EXPECT_GT(compared, 100);
}

TEST_F(Pick, ThatGivesUpMidwayLeavesNoFrameTwiceInAThinCopy) {
  const fs::path file = encode("-crf 5 -bf 0", "a.h264");
  damage(file, 73);
  ASSERT_FALSE(picked(file, {0, 50}).empty());
  ASSERT_TRUE(picked(file, {0, 50, 75}).empty());
  EXPECT_EQ(write_thin_copy({.path = file}, here / "copy.mp4", {}), 4);
  EXPECT_EQ(frames_of({.path = here / "copy.mp4"}).size(), 8);
}

}  // namespace
}  // namespace reelmark::test
