#include <sys/inotify.h>
#include <unistd.h>

#include <fstream>

#include "video/decoding.hpp"

namespace reelmark::test {
namespace {

class OpenCounter {
 public:
  // Reads are watched too, because the kernel merges equal events that follow each other.
  explicit OpenCounter(const fs::path& file) {
    inotify_add_watch(events_, file.c_str(), IN_OPEN | IN_ACCESS);
  }
  OpenCounter(const OpenCounter&) = delete;
  OpenCounter& operator=(const OpenCounter&) = delete;
  ~OpenCounter() { ::close(events_); }

  int opens() {
    for (inotify_event event{}; ::read(events_, &event, sizeof event) > 0;) {
      if ((event.mask & IN_OPEN) != 0) ++opens_;
    }
    return opens_;
  }

 private:
  int events_ = inotify_init1(IN_NONBLOCK);
  int opens_ = 0;
};

class Segments : public Decode {
 protected:
  static VideoSource part(const fs::path& file, int first, int last) {
    return {.path = file, .segment = {first / 25.0, last / 25.0}};
  }

  // Scans first, as extraction does.
  static void expect_slice(const fs::path& file, const std::vector<Digest>& all, int first, int last) {
    const auto reader = open_video(part(file, first, last));
    EXPECT_EQ(reader->scan().frames, last - first) << file << " from frame " << first;
    std::vector<Digest> frames;
    while (reader->advance()) frames.push_back(digest_of(packed(reader->rgb())));
    EXPECT_TRUE(frames == std::vector(all.begin() + first, all.begin() + last))
        << file << " from frame " << first;
    EXPECT_EQ(reader->damaged_frames(), 0) << file;
  }
};

TEST_F(Segments, OfOneFileOpenItOnceInAnyOrder) {
  const fs::path plain = encode("", "a.mp4");
  for (const fs::path& file : {plain, ffmpeg("-ss 0.2 -i a.mp4 -c copy", "edited.mp4"),
                               encode("-x264-params open-gop=1", "open.mkv"), encode("-c:v libvpx", "a.webm"),
                               ffmpeg("-i a.mp4 -f lavfi -i sine=d=4 -c:v copy", "sound.mp4")}) {
    const std::vector<Digest> all = frames_of({.path = file});
    const auto end = static_cast<int>(all.size());
    OpenCounter counter(file);
    for (const auto& [first, last] :
         {std::pair{48, 75}, {50, 52}, {0, 5}, {90, end}, {11, 13}, {0, 30}, {1, 2}}) {
      expect_slice(file, all, first, last);
    }
    EXPECT_EQ(failure(file, {.start = 50, .end = 60}), "has no frame in the segment");
    expect_slice(file, all, 30, 40);
    EXPECT_EQ(counter.opens(), 2) << file << ": once for its packets, and once to see how it ends";
  }
}

TEST_F(Segments, OfAnAviFileAreSlicesOfItsSequentialDecode) {
  const fs::path plain = encode("-c:v mpeg4", "plain.avi");
  for (const auto& [file, seeks] :
       {std::pair{plain, true},
        {ffmpeg("-i plain.avi -f lavfi -i sine=d=4 -c:v copy -c:a pcm_s16le", "sound.avi"), true},
        {encode("-c:v libx264 -bf 0", "h264.avi"), true},
        {encode("-c:v libx264 -bf 0 -x264-params intra-refresh=1", "refresh.avi"), false},
        {encode("-c:v mjpeg", "mjpeg.avi"), true},
        {encode("-c:v msmpeg4v2", "ms2.avi"), true},
        {encode("-c:v msmpeg4", "ms3.avi"), true},
        {encode("-c:v ffv1", "ffv1.avi"), true},
        {encode("-c:v huffyuv", "huffyuv.avi"), true},
        {encode("-c:v mpeg4 -bf 2", "reordered.avi"), false},
        {encode("-c:v libx264 -x264-params open-gop=1", "open.avi"), false},
        {ffmpeg("-i plain.avi -c copy -f avi - >", "unindexed.avi"), false}}) {
    expect_pixels_of_ffmpeg(file);
    const std::vector<Digest> all = frames_of({.path = file});
    OpenCounter counter(file);
    for (const auto& [first, last] : {std::pair{48, 75}, {50, 52}, {0, 5}, {90, 100}, {11, 13}, {1, 2}})
      expect_slice(file, all, first, last);
    if (seeks) {
      EXPECT_EQ(counter.opens(), 2) << file << ": once for its packets, and once to see how it ends";
    }
  }
}

TEST_F(Segments, OfAnAviFileWithGapsFollowItsTimes) {
  // Frames 20 to 29 are missing, and empty chunks keep the later ones in their places.
  const fs::path file =
      encode("-c:v mpeg4 -vf \"select='not(between(n,20,29))'\" -fps_mode passthrough", "a.avi");
  const std::vector<Digest> all = frames_of({.path = file});
  ASSERT_EQ(all.size(), 90);
  EXPECT_TRUE(frames_of(part(file, 60, 70)) == std::vector(all.begin() + 50, all.begin() + 60));
  EXPECT_TRUE(frames_of(part(file, 25, 35)) == std::vector(all.begin() + 20, all.begin() + 25));
}

TEST_F(Segments, OfAnAviFileWithGapsAndSoundAreThoseWithoutTheSound) {
  const fs::path file = ffmpeg(
      "-f lavfi -i testsrc2=s=64x48:r=25:d=8 -f lavfi -i sine=d=8:r=8000 "
      "-vf \"select='not(between(mod(n,25),22,24)*lt(n,180))'\" -fps_mode passthrough "
      "-c:v mpeg4 -g 22 -sc_threshold 1000000000 -c:a pcm_s16le",
      "a.avi");
  const std::vector<Digest> all = frames_of({.path = file});
  // Each second has lost its last three frames.
  for (std::ptrdiff_t second = 1; second < 7; ++second) {
    const auto first = all.begin() + 22 * second + 5;
    EXPECT_TRUE(frames_of(part(file, 25 * second + 5, 25 * second + 9)) == std::vector(first, first + 4))
        << second;
  }
}

TEST_F(Segments, ReadSideBySideKeepTheirPlaces) {
  const fs::path file = encode("", "a.mp4");
  const std::vector<Digest> all = frames_of({.path = file});
  expect_slice(file, all, 5, 10);
  const auto outer = open_video(part(file, 20, 60));
  for (int frame = 20; frame < 60; ++frame) {
    ASSERT_TRUE(outer->advance());
    EXPECT_EQ(digest_of(packed(outer->rgb())), all[frame]);
    if (frame == 25) expect_slice(file, all, 80, 90);
    if (frame == 30) outer->scan();
  }
}

TEST_F(Segments, OutliveAnErrorInTheirFile) {
  for (const fs::path& file : {encode("-movflags faststart", "a.mp4"), encode("", "a.mkv")}) {
    const std::vector<Digest> all = frames_of({.path = file});
    fs::resize_file(file, fs::file_size(file) * 3 / 4);
    for (int round = 0; round < 2; ++round) {
      expect_slice(file, all, 30, 40);
      EXPECT_TRUE(mentions(failure(file, {.start = 2.5, .end = 4}), {"truncated"})) << file;
      expect_slice(file, all, 0, 10);
    }
  }
}

TEST_F(Segments, FollowAFileThatChanges) {
  const fs::path file = encode("", "a.mp4");
  const fs::path other = encode("-vf negate", "b.mp4");
  const std::vector<Digest> before = frames_of({.path = file});
  const std::vector<Digest> after = frames_of({.path = other});
  const std::string original = read_bytes(file);
  expect_slice(file, before, 30, 40);
  fs::rename(other, file);
  expect_slice(file, after, 30, 40);
  std::ofstream(file, std::ios::binary) << original;
  expect_slice(file, before, 30, 40);
  fs::remove(file);
  EXPECT_TRUE(mentions(failure(file, {.start = 1, .end = 2}), {"No such file"}));
}

}  // namespace
}  // namespace reelmark::test
