#include "reelmark/core/text.hpp"
#include "video/decoding.hpp"

namespace reelmark::test {
namespace {

constexpr const char* no_failure = "(nothing was thrown)";

class Endings : public Decode {
 protected:
  fs::path with_sound(const std::string& options, const std::string& name) const {
    return ffmpeg("-f lavfi -i testsrc2=s=96x64:r=25:d=2 -f lavfi -i sine=d=2:r=48000 -g 12 " + options,
                  name);
  }

  // Where the file's video packets begin.
  std::vector<std::size_t> packet_places(const fs::path& file) const {
    const std::string listed = shell(here,
                                     "ffprobe -v error -select_streams v -show_entries packet=pos "
                                     "-of default=nw=1:nk=1 " +
                                         shell_word(file))
                                   .out;
    std::vector<std::size_t> places;
    for (const std::string_view line : lines_of(listed)) places.push_back(std::stoul(std::string(line)));
    return places;
  }

  void expect_cut(const fs::path& file, std::size_t bytes) const {
    const fs::path cut = here.write("cut" + file.extension().string(), read_bytes(file).substr(0, bytes));
    EXPECT_TRUE(mentions(failure(cut), {"truncated"})) << file << " cut at " << bytes;
  }

  static std::string big_endian(std::uint32_t value) {
    return std::string(bytes_of(std::array{__builtin_bswap32(value)}));
  }
};

TEST_F(Endings, ACutWithinThePacketsIsNoticed) {
  for (const auto& [options, name] :
       std::vector<std::pair<std::string, std::string>>{{"-c:v libx264 -c:a aac", "a.flv"},
                                                        {"-c:v libx264 -c:a aac -f flv - >", "piped.flv"},
                                                        {"", "a.mxf"},
                                                        {"-f mxf - >", "piped.mxf"},
                                                        {"-c:v libx264", "a.ts"},
                                                        {"-c:v libx264", "a.m2ts"},
                                                        {"", "a.wmv"},
                                                        {"-f asf - >", "piped.wmv"},
                                                        {"-movflags frag_keyframe+empty_moov", "a.mp4"},
                                                        {"-c:a aac -f matroska - >", "piped.mkv"},
                                                        {"", "a.mpg"},
                                                        {"", "a.vob"},
                                                        {"-c:v libvpx -c:a libopus", "a.ogv"},
                                                        {"-an", "a.rm"},
                                                        {"-an", "a.gif"},
                                                        {"-an", "a.y4m"},
                                                        {"-an -c:v libvpx", "a.ivf"}}) {
    const fs::path file = with_sound(options, name);
    EXPECT_EQ(failure(file), no_failure) << name;
    for (const std::size_t percent : {51, 64, 77, 89})
      expect_cut(file, fs::file_size(file) * percent / 100 | 1);
  }
}

TEST_F(Endings, ACutBetweenPacketsIsNoticedWhereAHeaderStatesASize) {
  for (const char* name : {"a.flv", "a.mxf", "a.wmv", "a.mkv", "a.avi"}) {
    const fs::path file = encode("", name);
    expect_cut(file, packet_places(file).at(60));
  }
}

TEST_F(Endings, AFragmentedFileMustHaveTheFragmentsThatItAnnounces) {
  const fs::path indexed =
      encode("-movflags frag_keyframe+empty_moov+default_base_moof+global_sidx", "a.mp4");
  EXPECT_EQ(failure(indexed), no_failure);
  expect_cut(indexed, read_bytes(indexed).rfind("moof") - 4);

  const fs::path plain = encode("-movflags frag_keyframe+empty_moov+default_base_moof+skip_trailer", "b.mp4");
  std::string bytes = read_bytes(plain);
  EXPECT_EQ(failure(plain), no_failure);
  expect_cut(plain, bytes.rfind("moof") + 20);
  expect_cut(plain, bytes.rfind("mdat") - 4);

  // Other muxers state the length in an mehd box, here in milliseconds.
  for (const char* parent : {"moov", "mvex"}) {
    const std::size_t at = bytes.find(parent) - 4;
    bytes.replace(at, 4,
                  big_endian(__builtin_bswap32(values_from<std::uint32_t>(bytes.substr(at, 4))[0]) + 16));
  }
  bytes.insert(bytes.find("mvex") + 4, big_endian(16) + "mehd" + big_endian(0) + big_endian(4000));
  bytes.replace(bytes.find("mvhd") + 16, 4, big_endian(1000));
  EXPECT_EQ(failure(here.write(plain, bytes)), no_failure);
  expect_cut(plain, bytes.find("moof", bytes.size() / 2) - 4);
}

TEST_F(Endings, ATransportStreamCutBetweenTwoPacketsOfAFrameIsNoticed) {
  for (const char* codec : {"libx264", "mpeg2video"}) {
    const fs::path file = encode(fmt::format("-c:v {}", codec), "a.ts");
    expect_cut(file, packet_places(file).at(61) - 2 * std::size_t{188});
  }
}

TEST_F(Endings, AWholeFileMayOverstateItsLength) {
  const fs::path recording = fixture("cases/webm-wall-clock/recording.webm");
  EXPECT_EQ(frames_of({.path = recording}).size(), 120);
  expect_pixels_of_ffmpeg(recording);
  expect_cut(recording, 15000);

  // As a browser writes it, with no size for its Segment.
  std::string bytes = read_bytes(recording);
  bytes.replace(bytes.find("\x18\x53\x80\x67") + 4, 8, "\x01\xFF\xFF\xFF\xFF\xFF\xFF\xFF");
  EXPECT_EQ(frames_of({.path = here.write("live.webm", bytes)}).size(), 120);
  expect_cut(here / "live.webm", 15000);

  bytes = read_bytes(encode("-c:v mpeg4", "a.avi"));
  bytes.replace(bytes.find("strh") + 40, 4, bytes_of(std::array{150}));
  EXPECT_EQ(frames_of({.path = here.write("a.avi", bytes)}).size(), 100);

  bytes = read_bytes(encode("", "a.flv"));
  bytes.replace(bytes.find("duration") + 9, 2, "\x40\x20");  // 8 seconds.
  EXPECT_EQ(frames_of({.path = here.write("a.flv", bytes)}).size(), 100);
}

TEST_F(Endings, ADownloadThatNeverFilledItsFileIsNoticed) {
  for (const char* name : {"a.mkv", "a.avi", "a.flv"}) {
    std::string bytes = read_bytes(encode("", name));
    std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), '\0');
    EXPECT_TRUE(mentions(failure(here.write(name, bytes)), {"truncated"})) << name;
  }
}

}  // namespace
}  // namespace reelmark::test
