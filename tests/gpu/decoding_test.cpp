// The GPU's video decoder against the CPU's.
#include "core/random.hpp"
#include "gpu/gpu.hpp"
#include "helpers/faults.hpp"
#include "video/picking.hpp"

namespace reelmark::test {
namespace {

// One session, which has passed its self-check.
std::unique_ptr<DecoderPool> trusted_session() {
  HardwareDecoders sessions = video_decoders(0);
  sessions.resize(1);
  auto pool = std::make_unique<DecoderPool>(1, std::move(sessions));
  read_strided(fixture("h264/high.mp4"), 1, pool.get());
  return pool;
}

// Whether the hardware took it.
bool expect_cpu_frames(DecoderPool& pool, const fs::path& file) {
  const std::size_t before = pool.videos_on_hardware();
  for (const std::size_t stride : {1, 7, 31})
    EXPECT_TRUE(read_strided(file, stride, &pool) == read_strided(file, stride))
        << file << ", every " << stride;
  return pool.videos_on_hardware() == before + 3;
}

TEST_F(Gpu, DecodesOneStreamAfterAnotherAsTheCpuDoes) {
  const auto pool = trusted_session();
  for (int round = 0; round < 2; ++round) {
    for (const fs::path& file : files_under(fixture("h264"), ""))
      EXPECT_EQ(expect_cpu_frames(*pool, file), !file.filename().string().starts_with("declined")) << file;
  }
}

TEST_F(Gpu, DecodesRealFilesAsTheCpuDoes) {
  if (!exists(real_videos() / "formats")) GTEST_SKIP() << "needs real videos";
  const auto pool = trusted_session();
  for (const char* name :
       {"kinetics_R6llTwEh07w.mp4", "ntu60_1080p.avi", "bt709_full_range.mp4", "kinetics_SOX5yA1l24A.mp4",
        "rotated_90.mov", "non_zero_start.mp4", "one_frame.mp4"})
    EXPECT_TRUE(expect_cpu_frames(*pool, real_videos() / "formats" / name)) << name;
  for (const char* name : {"h264_10bit.mp4", "hevc.mp4", "ssv2_76198.webm", "ucf101_xvid.avi"})
    EXPECT_FALSE(expect_cpu_frames(*pool, real_videos() / "formats" / name)) << name;
}

// Otherwise chance would decide whether a damaged video is scored or left out.
TEST_F(Gpu, FindsTheDamageThatTheCpuFinds) {
  const Scratch here;
  const auto pool = trusted_session();
  std::vector files = {fixture("h264/high.mp4"), fixture("h264/baseline.mkv"), fixture("h264/pyramid.mp4")};
  if (const fs::path real = real_videos() / "formats/kinetics_SOX5yA1l24A.mp4";
      exists(real) && !gpus_are_simulated())
    files.push_back(real);
  RandomStream random(0, "damage");
  for (const fs::path& file : files) {
    int found = 0;
    int missed = 0;
    int unlike = 0;
    for (int trial = 0; trial < 60; ++trial) {
      std::string bytes = read_bytes(file);
      const std::size_t place = bytes.size() / 8 + random.below(bytes.size() * 5 / 8);
      const std::size_t length = std::array{1, 16, 256}.at(trial % 3);
      for (std::size_t i = place; i < place + length; ++i)
        bytes[i] = trial % 2 == 0 ? '\0' : static_cast<char>(random.below(256));
      const fs::path damaged = here.write("damaged" + file.extension().string(), bytes);
      const Reading expected = read_strided(damaged, 7);
      const Reading reading = read_strided(damaged, 7, pool.get());
      found += expected.damaged > 0 ? 1 : 0;
      missed += expected.damaged > 0 && reading.damaged == 0 ? 1 : 0;
      unlike += reading == expected ? 0 : 1;
      read_strided(fixture("h264/high.mp4"), 7, pool.get());  // The session may need its check again.
    }
    fmt::println("{}: the CPU found damage in {} of 60, and the GPU missed {}; {} differ in all",
                 file.filename().string(), found, missed, unlike);
    EXPECT_GT(found, 20) << file;
    EXPECT_EQ(unlike, 0) << file;
  }
  EXPECT_TRUE(expect_cpu_frames(*pool, fixture("h264/high.mp4")));
}

}  // namespace
}  // namespace reelmark::test
