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
