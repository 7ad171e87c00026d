#include <future>

#include "simulator/fake_decoder.hpp"
#include "video/picking.hpp"

namespace reelmark::test {
namespace {

using simulator::FakeDecoder;

class PoolOfOne : public ::testing::Test {
 protected:
  static HardwareDecoders one_session(FakeDecoder::Tamper tamper) {
    HardwareDecoders sessions;
    sessions.push_back(std::make_unique<FakeDecoder>(std::move(tamper)));
    return sessions;
  }

  // Whether the hardware's frames were used. They must be the CPU's in any case.
  bool is_on_hardware(const fs::path& file = fixture("h264/high.mp4")) {
    const std::size_t before = pool.videos_on_hardware();
    EXPECT_TRUE(read_strided(file, 3, &pool) == read_strided(file, 3)) << file;
    return pool.videos_on_hardware() > before;
  }

  FakeDecoder::Tamper tamper = [](std::size_t, AVFrame&) {};
  std::size_t pictures = 0;
  DecoderPool pool{1, one_session([this](std::size_t before, AVFrame& picture) {
                     ++pictures;
                     tamper(before, picture);
                   })};
};

TEST_F(PoolOfOne, TrustsASessionOnceItHasMatchedTheCpu) {
  EXPECT_FALSE(is_on_hardware(fixture("h264/pyramid.mp4")));  // Its pictures have three slices.
  EXPECT_TRUE(is_on_hardware());
}

TEST_F(PoolOfOne, RetiresASessionThatGetsOneLaterPixelWrong) {
  tamper = [](std::size_t before, AVFrame& picture) { picture.data[0][0] ^= before == 9 ? 0x80 : 0; };
  EXPECT_FALSE(is_on_hardware());
  EXPECT_GT(std::exchange(pictures, 0), 9);
  EXPECT_FALSE(is_on_hardware());
  EXPECT_EQ(pictures, 0);
}

TEST_F(PoolOfOne, NeverTrustsASessionThatOverlooksDamage) {
  HardwareDecoders sessions;
  sessions.push_back(std::make_unique<FakeDecoder>(nullptr, /*reports_damage=*/false));
  DecoderPool blind(1, std::move(sessions));
  for (int i = 0; i < 3; ++i) read_strided(fixture("h264/high.mp4"), 3, &blind);
  EXPECT_EQ(blind.videos_on_hardware(), 0);
}

TEST_F(PoolOfOne, ChecksTheFirstPictureOfEveryVideo) {
  is_on_hardware();
  tamper = [](std::size_t, AVFrame& picture) { picture.data[2][0] ^= 0x80; };
  EXPECT_FALSE(is_on_hardware());
}

TEST_F(PoolOfOne, TheCpuGoesOnWhereTheHardwareFailed) {
  is_on_hardware();
  const FakeDecoder::Tamper harmless = std::exchange(tamper, [](std::size_t before, AVFrame&) {
    if (before == 9) throw HardwareError("no memory");
  });
  EXPECT_FALSE(is_on_hardware());
  tamper = harmless;
  EXPECT_FALSE(is_on_hardware());  // It has to pass its check again.
  EXPECT_TRUE(is_on_hardware());
}

TEST_F(PoolOfOne, RetiresASessionThatFailsTwiceInARow) {
  is_on_hardware();
  tamper = [](std::size_t, AVFrame&) { throw HardwareError("no memory"); };
  is_on_hardware();
  is_on_hardware();
  pictures = 0;
  is_on_hardware();
  EXPECT_EQ(pictures, 0);
}

TEST_F(PoolOfOne, OtherCodecsAndBadVideosCostNoTrust) {
  const Scratch here;
  std::string bytes = read_bytes(fixture("h264/high.mp4"));
  const fs::path damaged = here.write("damaged.mp4", bytes.replace(bytes.size() / 2, 200, 200, '\xff'));
  ASSERT_GT(read_strided(damaged, 3).damaged, 0);
  is_on_hardware();
  for (const fs::path& file : {damaged, damaged, fixture("h264/declined_444.mp4"), fixture("frames"),
                               fixture("h264/declined_interlaced.mp4")})
    EXPECT_FALSE(is_on_hardware(file)) << file;
  EXPECT_TRUE(is_on_hardware());
}

TEST_F(PoolOfOne, ACoreGoesToAnotherThreadOnlyWhileTheHardwareIsBusy) {
  ASSERT_EQ(pool.max_threads(), 2);
  std::optional<DecoderPool::Turn> turn(pool);
  auto other = std::async(std::launch::async, [&] {
    const DecoderPool::Turn own(pool);
    return read_strided(fixture("h264/high.mp4"), 3, &pool);
  });
  EXPECT_EQ(other.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  // The other thread gets its turn, and decodes on the CPU, in the middle of this thread's video.
  tamper = [&](std::size_t, AVFrame&) {
    EXPECT_EQ(other.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  };
  is_on_hardware();
  turn.reset();
  EXPECT_EQ(other.get().frames.size(), 17);
  EXPECT_LE(pictures, 18);
}

}  // namespace
}  // namespace reelmark::test
