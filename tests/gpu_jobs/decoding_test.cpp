// By default a GPU decodes some of a job's videos, and the features do not show which.
#include "gpu_jobs/on_gpu.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

template <template <class> class Device>
class DecodingJobs : public Device<Program> {
 protected:
  DecodingJobs() {
    std::string list = "path,label,split\n";
    const std::string bytes = read_bytes(fixture("h264/high.mp4"));
    // Each ends in a box of padding of its own, or it would be decoded only once.
    for (int i = 0; i < 60; ++i) {
      const std::string padding = std::string("\0\0\0\x0a", 4) + fmt::format("free{:02}", i);
      list +=
          fmt::format("{},0,test\n", this->here.write(fmt::format("{}.mp4", i), bytes + padding).string());
    }
    for (const fs::path& file : files_under(fixture("h264"), "")) list += file.string() + ",1,test\n";
    this->here.write("clips.csv", list);
    this->here.write("job.toml",
                     fixture_model("cnn", "models/r2plus1d", "batch_size = 1\nprecision = 'fp32'") +
                         "[datasets.clips]\nformat = 'csv'\nannotations = 'clips.csv'\n"
                         "[evaluations.e]\ntask = 'classify'\n");
  }

  // Returns the log.
  std::string expect_cpu_decoders_scores(const std::string& variables = "") const {
    const auto scores = [&](const GpuRun& run) {
      const Finished finished = run_on_gpus(this->here, run);
      EXPECT_EQ(finished.code, 0) << finished.log;
      const Json row = read_json_object(this->here / run.name / "results.json")["results"][0];
      return std::pair(
          read_json_object(this->here / run.name / to_plain_text(row["outcomes"]))["top_probabilities"]
              .flatten(),
          finished.log);
    };
    const auto [expected, cpu_log] = scores({.name = "cpu", .flags = "--decoder cpu"});
    EXPECT_EQ(occurrences(cpu_log, "on a GPU"), 0);
    const auto [found, log] = scores({.variables = variables});
    EXPECT_GE(expected.size(), 70);
    for (const auto& [place, value] : expected.items())
      EXPECT_NEAR(found.at(place).template get<double>(), value.template get<double>(), 1e-5) << place;
    return log;
  }
};

using GpuDecoding = DecodingJobs<OnGpu>;
using SimulatedDecoding = DecodingJobs<OnSimulator>;

TEST_F(GpuDecoding, IsOnByDefault) {
  const std::string log = expect_cpu_decoders_scores();
  EXPECT_TRUE(mentions(log, {"videos on a GPU"}));
  EXPECT_EQ(occurrences(log, "self-check"), 0) << log;
}

TEST_F(SimulatedDecoding, WrongPixelsGiveWayToTheCpu) {
  const std::string log = expect_cpu_decoders_scores("REELMARK_SIMULATED_FAULT=wrong_pixels");
  EXPECT_EQ(occurrences(log, "video decoder failed its self-check"), 1) << log;
  EXPECT_EQ(occurrences(log, "on a GPU"), 0) << log;
}

TEST_F(SimulatedDecoding, AGpuWithoutADecoderIsNamed) {
  EXPECT_TRUE(mentions(expect_cpu_decoders_scores("REELMARK_SIMULATED_FAULT=no_decoder"),
                       {"only the CPU decodes videos, since the GPU has no H.264 decoder"}));
}

}  // namespace
}  // namespace reelmark::test
