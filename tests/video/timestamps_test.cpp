#include "video/decoding.hpp"
#include "video/frame_choice.hpp"
#include "video/sampling.hpp"
#include "video/windows.hpp"

namespace reelmark::test {
namespace {

class Timestamps : public Decode {
 protected:
  using Numbers = std::vector<std::size_t>;

  // 25 frames in the first second, and then 5 a second until 3.8 s.
  fs::path slowing(const std::string& name, const std::string& options = "-bf 0") const {
    return encode("-vf 'select=lt(n\\,25)+not(mod(n\\,5))' -fps_mode passthrough -c:v libx264 " + options,
                  name);
  }

  View whole_frames(const std::string& keys) const {
    View view;
    view.apply(here.toml("resize = [64, 96]\ncrop = [64, 96]\n" + keys));
    return view;
  }

  // Which frames of the file these pixels are.
  static Numbers numbers_of(std::span<const std::uint8_t> pixels, const fs::path& file) {
    const std::vector<Digest> all = frames_of({.path = file});
    const std::size_t size = Size{64, 96}.bytes();
    Numbers numbers;
    for (std::size_t at = 0; at < pixels.size(); at += size)
      numbers.push_back(std::ranges::find(all, digest_of(bytes_of(pixels.subspan(at, size)))) - all.begin());
    return numbers;
  }

  Numbers taken(const VideoSource& source, const std::string& keys) const {
    const View view = whole_frames(keys);
    std::vector<std::uint8_t> pixels(view.input_bytes());
    decode_views(source, {&view, 1}).views[0].copy_input(0, pixels.data());
    return numbers_of(pixels, source.path);
  }
};

TEST_F(Timestamps, AViewWithARateTakesTheFrameThatIsShownAtEachTime) {
  for (const fs::path& file :
       {slowing("a.mp4"), slowing("a.mkv", "-bf 2"), slowing("a.avi"), slowing("a.ts")}) {
    EXPECT_EQ(taken({.path = file}, "frames = 7\nfps = 2"), (Numbers{0, 12, 25, 27, 30, 32, 35})) << file;
    EXPECT_EQ(taken({.path = file}, "frames = 4\nstride = 25\nstride_fps = 25"), (Numbers{0, 25, 30, 35}))
        << file;
    EXPECT_EQ(taken({.path = file, .segment = {0.4, 2.4}}, "frames = 3\nfps = 2"), (Numbers{10, 22, 27}))
        << file;
  }
}

TEST_F(Timestamps, TheFramesAreThoseOfFfmpegsFpsFilter) {
  const fs::path file = slowing("a.mp4");
  const std::string pixels =
      read_bytes(ffmpeg("-i a.mp4 -vf fps=16:round=up -frames:v 61 -pix_fmt rgb24", "a.rgb"));
  EXPECT_EQ(taken({.path = file}, "frames = 61\nfps = 16"),
            numbers_of(values_from<std::uint8_t>(pixels), file));
}

TEST_F(Timestamps, OtherViewsGoByTheFramesNumbers) {
  const fs::path file = slowing("a.mp4");
  EXPECT_EQ(taken({.path = file}, "frames = 4\nspread = 'endpoints'"), (Numbers{0, 13, 26, 39}));
  EXPECT_EQ(taken({.path = file}, "frames = 4\nstride = 10"), (Numbers{0, 10, 20, 30}));
}

TEST_F(Timestamps, RoundedTimestampsAndReorderedFramesStillMakeAConstantRate) {
  for (const char* name : {"a.mkv", "a.flv", "a.wmv", "a.mpg", "a.ts", "a.avi", "a.mp4"}) {
    const fs::path file = encode(fmt::format("-r 30000/1001 {}", name[2] == 'm' ? "-bf 2" : ""), name);
    EXPECT_FALSE(open_video({.path = file})->scan().is_variable()) << name;
  }
}

TEST_F(Timestamps, FramesThatDoNotDecodeShiftNoOther) {
  slowing("whole.mkv");
  // Its first frame that decodes is the one at 0.48 s.
  const fs::path file = ffmpeg("-i whole.mkv -ss 0.2 -c copy -copyinkf", "cut.mkv");
  EXPECT_EQ(taken({.path = file}, "frames = 3\nfps = 1"), (Numbers{0, 15, 20}));
}

TEST_F(Timestamps, JoinedRecordingsKeepTheirRate) {
  const std::string part = read_bytes(encode("-c:v libx264", "a.ts"));
  EXPECT_DOUBLE_EQ(open_video({.path = here.write("joined.ts", part + part)})->scan().seconds(), 8);
}

TEST_F(Timestamps, TrainingClipsWindowsAndShownFramesFollowThemToo) {
  const fs::path file = slowing("a.mp4");
  const FrameTimes times = open_video({.path = file})->scan();
  EXPECT_EQ(FrameChoice{}.frames(times), (Numbers{0, 25, 30, 35, 39}));

  for (std::uint64_t draw = 0; draw < 20; ++draw) {
    const Numbers clip =
        training_frames(whole_frames("frames = 2\nfps = 1"), times, RandomStream(0, "test", draw));
    EXPECT_NEAR(times.start_of(clip[1]) - times.start_of(clip[0]), 1, 0.2);
  }

  Numbers middles;
  slide_windows(
      {.path = file}, whole_frames("frames = 2\nfps = 10"), 1,
      [&](std::span<const std::uint8_t> pixels) { middles.push_back(numbers_of(pixels, file)[1]); });
  EXPECT_EQ(middles, (Numbers{12, 27, 32, 37}));
}

}  // namespace
}  // namespace reelmark::test
