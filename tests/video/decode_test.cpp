#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>

#include "video/decoding.hpp"

namespace reelmark::test {
namespace {

TEST_F(Decode, RealFilesHaveTheirCountsSizesAndPixels) {
  const fs::path folder = real_videos() / "formats";
  if (!fs::exists(folder)) GTEST_SKIP() << "needs REELMARK_TEST_VIDEOS";
  const Json expected = read_json_object(folder / "expected.json");
  for (const auto& [name, facts] : expected["files"].items()) {
    const auto reader = open_video({.path = folder / name});
    ASSERT_TRUE(reader->advance());
    EXPECT_EQ(reader->rgb().size, (Size{facts["height"], facts["width"]})) << name;
    int frames = 1;
    while (reader->advance()) ++frames;
    EXPECT_EQ(frames, facts["frames"].get<int>()) << name;
    EXPECT_EQ(reader->codec(), facts["codec"].get<std::string>()) << name;
    EXPECT_EQ(reader->damaged_frames(), 0) << name;
    expect_pixels_of_ffmpeg(folder / name, facts["height"] > 500 ? 5 : 1000);
  }
}

TEST_F(Decode, HonoursMatrixRangeAndDepth) {
  for (const char* options :
       {"-colorspace bt709 -color_range pc", "-colorspace bt709", "-colorspace bt2020nc", "-pix_fmt yuvj420p",
        "-pix_fmt yuv444p", "-pix_fmt yuv420p10le", "-pix_fmt gray"}) {
    SCOPED_TRACE(options);
    expect_pixels_of_ffmpeg(encode(fmt::format("-frames:v 3 {}", options), "a.mp4"));
  }
}

TEST_F(Decode, HonoursRotationsAndFlips) {
  encode("-frames:v 2", "upright.mp4");
  for (const int degrees : {0, 90, 180, 270}) {
    for (const char* flip : {"", "-display_hflip"}) {
      SCOPED_TRACE(fmt::format("{} {}", degrees, flip));
      expect_pixels_of_ffmpeg(
          ffmpeg(fmt::format("-display_rotation {} {} -i upright.mp4 -c copy", degrees, flip), "a.mov"));
    }
  }
}

TEST_F(Decode, HonoursTheContainersCrop) {
  for (const auto& [name, size] : {std::pair{"phone.mov", Size{80, 112}}, {"film.mkv", Size{40, 96}}}) {
    const fs::path file = fixture("cases/mov-clean-aperture") / name;
    const auto reader = open_video({.path = file});
    ASSERT_TRUE(reader->advance());
    EXPECT_EQ(reader->rgb().size, size);
    expect_pixels_of_ffmpeg(file);
    expect_pixels_of_ffmpeg(ffmpeg("-display_rotation 90 -i " + shell_word(file) + " -c copy", "turned.mov"));
  }
  // A margin that splits the chroma samples.
  std::string bytes = read_bytes(fixture("cases/mov-clean-aperture/film.mkv"));
  bytes.at(bytes.find("\x54\xBB") + 3) = 7;
  expect_pixels_of_ffmpeg(here.write("odd.mkv", bytes));
}

TEST_F(Decode, ASegmentIsASliceOfTheSequentialDecode) {
  const std::vector<fs::path> files = {encode("", "a.mp4"),
                                       encode("-x264-params open-gop=1", "open.mkv"),
                                       encode("-output_ts_offset 7", "late.mp4"),
                                       encode("-c:v libx264", "a.ts"),
                                       encode("-c:v mpeg4 -bf 2", "a.avi"),
                                       encode("-c:v libvpx", "a.webm")};
  for (const fs::path& file : files) {
    const std::vector<Digest> all = frames_of({.path = file});
    ASSERT_EQ(all.size(), 100) << file;
    for (const auto& [first, last] : {std::pair{0, 5}, {11, 13}, {23, 24}, {48, 75}, {90, 100}}) {
      EXPECT_TRUE(frames_of({.path = file, .segment = {first / 25.0, last / 25.0}}) ==
                  std::vector(all.begin() + first, all.begin() + last))
          << file << " from frame " << first;
    }
    EXPECT_EQ(failure(file, {.start = 50, .end = 60}), "has no frame in the segment");
  }
}

TEST_F(Decode, UnevenFramesHaveTheSameTimesInEveryContainer) {
  // Every frame of the first second, and then every fifth: 40 frames, the last at 3.8 s.
  const std::string thinned =
      "-vf 'select=lt(n\\,25)+not(mod(n\\,5))' -fps_mode passthrough -c:v libx264 -bf 0";
  for (const char* name : {"a.mp4", "a.mkv", "a.avi"}) {
    const fs::path file = encode(thinned, name);
    EXPECT_NEAR(open_video({.path = file})->scan().fps, 39 / 3.8, 0.5) << name;
    const std::vector<Digest> all = frames_of({.path = file});
    ASSERT_EQ(all.size(), 40) << name;
    EXPECT_TRUE(frames_of({.path = file, .segment = {2, 3}}) ==
                std::vector(all.begin() + 30, all.begin() + 35))
        << name;
  }
  // Copying a stream into AVI pads it with empty chunks, and the header then states their rate.
  encode("", "b.mp4");
  EXPECT_NEAR(open_video({.path = ffmpeg("-i b.mp4 -c copy", "copied.avi")})->scan().fps, 25, 0.5);
  ffmpeg("-i b.mp4 -f avi - >", "piped.avi");
  EXPECT_EQ(frames_of({.path = here / "piped.avi"}).size(), 100);
}

TEST_F(Decode, AFolderIsReadInNaturalOrder) {
  const fs::path video = encode("-frames:v 12", "a.mp4");
  fs::create_directory(here / "frames");
  ffmpeg("-i a.mp4 -pix_fmt rgb24", "frames/f%d.PNG");
  here.write("frames/._f1.PNG", "resource fork");
  here.write("frames/Thumbs.db", "");
  EXPECT_TRUE(frames_of({.path = here / "frames"}) == frames_of({.path = video}));
  EXPECT_TRUE(frames_of({.path = here / "frames", .segment = {0.2, 0.4}, .folder_fps = 25}) ==
              frames_of({.path = video, .segment = {0.2, 0.4}}));

  fs::create_directory(here / "jpeg");
  const fs::path picture = ffmpeg("-i a.mp4 -frames:v 1", "jpeg/1.jpg");
  EXPECT_TRUE(frames_of({.path = here / "jpeg"}) ==
              std::vector{digest_of(read_bytes(ffmpeg("-i jpeg/1.jpg -pix_fmt rgb24", "j.rgb")))});
  fs::resize_file(picture, fs::file_size(picture) / 2);
  EXPECT_TRUE(mentions(failure(here / "jpeg"), {"1.jpg", "truncated"}));
}

TEST_F(Decode, SamplesFromTheTrueCountWhenPacketsMislead) {
  // Cut without its first key frame, so that the first packets give no picture.
  encode("-c:v libx264", "whole.mkv");
  const fs::path file = ffmpeg("-i whole.mkv -ss 0.2 -c copy -copyinkf", "cut.mkv");
  const std::vector<Digest> all = frames_of({.path = file});
  ASSERT_NE(open_video({.path = file})->scan().frames, all.size());

  const View ends{.frames = 2, .short_side = 64, .crop = {64, 96}};
  std::vector<std::uint8_t> pixels(ends.input_bytes());
  decode_views({.path = file}, std::vector{ends}).views[0].copy_input(0, pixels.data());
  EXPECT_TRUE(digest_of(bytes_of(pixels).substr(0, ends.crop.bytes())) == all.front());
  EXPECT_TRUE(digest_of(bytes_of(pixels).substr(ends.crop.bytes())) == all.back());
}

TEST_F(Decode, TruncationIsNoticedInEveryContainer) {
  for (const fs::path& file : {encode("-movflags faststart", "a.mp4"), encode("", "a.mkv"),
                               encode("-c:v libvpx", "a.webm"), encode("-c:v mpeg4", "a.avi")}) {
    const std::string whole = read_bytes(file);
    for (const std::size_t percent : {85, 60, 35}) {
      EXPECT_TRUE(
          mentions(failure(here.write(file, whole.substr(0, whole.size() * percent / 100))), {"truncated"}))
          << file << percent;
    }
  }
}

TEST_F(Decode, SoundThatOutlastsThePictureIsNoTruncation) {
  for (const char* name : {"a.mkv", "a.mp4", "a.avi"}) {
    EXPECT_EQ(frames_of({.path = ffmpeg("-f lavfi -i testsrc2=s=96x64:r=25:d=1 -f lavfi -i sine=d=3", name)})
                  .size(),
              25);
  }
}

TEST_F(Decode, CountsDamage) {
  std::string bytes = read_bytes(encode("-movflags faststart", "a.mp4"));
  bytes.replace(bytes.size() / 2, 2000, 2000, 'U');
  EXPECT_GT(decode_views({.path = here.write("a.mp4", bytes)}, std::vector<View>(1)).damaged_frames[0], 0);
}

// Exits with 0 for a clean decode, 1 for lack of memory, and 2 if the video is wrongly called bad.
[[noreturn]] void decode_within(const fs::path& file, std::size_t spare_bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{.rlim_cur = pages * ::getpagesize() + spare_bytes, .rlim_max = RLIM_INFINITY};
  ::setrlimit(RLIMIT_AS, &limit);
  try {
    const DecodedVideo decoded = decode_views({.path = file}, std::vector<View>(1));
    std::_Exit(decoded.damaged_frames[0] == 0 && decoded.seconds == 8 / 25.0 ? 0 : 2);
  } catch (const std::bad_alloc&) {
    std::_Exit(1);
  } catch (const VideoError&) {
    std::_Exit(2);
  }
}

TEST_F(Decode, LackOfMemoryIsNoFaultOfTheVideo) {
  for (const char* options :
       {"-c:v libx264 -preset veryfast -refs 6", "-c:v mpeg4 -bf 2", "-c:v libvpx-vp9 -deadline realtime"}) {
    const fs::path file =
        ffmpeg(fmt::format("-f lavfi -i color=s=1920x1080:r=25 -frames:v 8 {}", options), "a.mkv");
    for (std::size_t megabytes = 2; megabytes < 40; megabytes += 6) {
      const auto blames_no_video = [](int status) { return WIFEXITED(status) && WEXITSTATUS(status) < 2; };
      EXPECT_EXIT(decode_within(file, megabytes << 20), blames_no_video, "") << options << ", " << megabytes;
    }
  }
}

TEST_F(Decode, RefusesWhatIsNotAVideo) {
  const std::string video = read_bytes(encode("", "a.mp4"));
  ASSERT_EQ(::mkfifo((here / "pipe.mp4").c_str(), 0600), 0);
  fs::create_directory(here / "empty");
  EXPECT_EQ(failure(here / "absent.mp4"), "No such file or directory");
  EXPECT_EQ(failure(here / "pipe.mp4"), "not a file or a folder");
  EXPECT_EQ(failure(here.write("empty.mp4", "")), "is empty");
  EXPECT_EQ(failure(here.write("notes.txt", std::string(5000, 'a'))), "not a video file");
  EXPECT_EQ(failure(here.write("list.mp4", "ffconcat version 1.0\nfile a.mp4\n")), "not a video file");
  EXPECT_EQ(failure(ffmpeg("-f lavfi -i sine=d=1", "sound.mp4")), "has no video stream");
  EXPECT_TRUE(
      mentions(failure(here.write("half.mp4", video.substr(0, video.size() / 2))), {"moov atom not found"}));
  EXPECT_TRUE(mentions(failure(here / "empty"), {"no JPEG or PNG"}));
}

}  // namespace
}  // namespace reelmark::test
