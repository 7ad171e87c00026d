#include "video/sound.hpp"
#include "store/npy.hpp"
#include "video/decoding.hpp"
#include "video/log_mel.hpp"

namespace reelmark::test {
namespace {

class Sound : public Decode {
 protected:
  // Two seconds, with another pitch on each side.
  fs::path film(const std::string& name, const std::string& options,
                const std::string& before_sound = "") const {
    return ffmpeg("-f lavfi -i color=s=16x16:r=5:d=2 " + before_sound +
                      " -f lavfi -i 'aevalsrc=0.5*sin(2000*t*t)|0.3*sin(900*t):s=44100:d=2' " + options,
                  name);
  }
};

TEST_F(Sound, IsWhatFfmpegGivesInMono) {
  for (const auto& [name, options] :
       std::map<std::string, std::string>{{"aac.mp4", "-c:a aac"},
                                          {"pcm.avi", "-c:a pcm_s16le"},
                                          {"flac.mkv", "-c:a flac -ar 8000 -ac 1"}}) {
    const std::vector<float> ours = read_sound({.path = film(name, options)});
    const auto expected =
        values_from<std::int16_t>(read_bytes(ffmpeg("-i " + name + " -ac 1 -ar 16000 -f s16le", "mono.raw")));
    ASSERT_EQ(ours.size(), expected.size()) << name;
    for (std::size_t i = 0; i < ours.size(); ++i)
      ASSERT_NEAR(ours[i], expected[i] / 32768.0, 1e-3) << name << ' ' << i;
  }
}

TEST_F(Sound, KeepsTimeWithThePictures) {
  const fs::path file = film("plain.mkv", "-c:a pcm_f32le");
  const std::vector<float> whole = read_sound({.path = file});
  EXPECT_EQ(read_sound({.path = file}, 0.5), std::vector(whole.begin(), whole.begin() + 8000));
  EXPECT_EQ(read_sound({.path = file, .segment = {.start = 1, .end = 1.5}}),
            std::vector(whole.begin() + 16000, whole.begin() + 24000));

  std::vector<float> delayed(4000);
  delayed.insert(delayed.end(), whole.begin(), whole.end());
  EXPECT_EQ(read_sound({.path = film("late.mkv", "-c:a pcm_f32le", "-itsoffset 0.25")}), delayed);

  const std::vector<float> broken =
      read_sound({.path = film("gap.mkv", "-c:a pcm_f32le -af \"aselect='not(between(t,0.5,1))'\"")});
  EXPECT_NEAR(static_cast<double>(broken.size()), 32000, 20);
  EXPECT_EQ(std::count(broken.begin() + 9000, broken.begin() + 15000, 0), 6000);
}

TEST_F(Sound, ItsAbsenceIsAnError) {
  EXPECT_EQ(message_of<VideoError>([&] { read_sound({.path = film("mute.mp4", "-an")}); }), "has no sound");
  EXPECT_TRUE(mentions(message_of<VideoError>([&] { read_sound({.path = fixture("frames")}); }),
                       {"folder of frames"}));
}

TEST(LogMel, MatchesTransformersInPiecesOfAnySize) {
  const std::vector<float> sound = read_npy(fixture("localisation/sound.npy")).values;
  const Matrix expected = read_npy(fixture("localisation/log_mel.npy"));
  for (const std::size_t piece : {7, 1024, 5000}) {
    LogMel log_mel(10);
    for (std::size_t first = 0; first < sound.size(); first += piece)
      log_mel.add(std::span(sound).subspan(first, std::min(piece, sound.size() - first)));
    const Matrix rows = log_mel.finish();
    ASSERT_EQ(rows.rows, expected.rows);
    for (std::size_t i = 0; i < rows.values.size(); ++i)
      ASSERT_NEAR(rows.values[i], expected.values[i], 1e-4) << i;
  }
}

}  // namespace
}  // namespace reelmark::test
