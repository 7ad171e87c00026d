// bf16 on a CPU, with and without instructions for it.
#include "app/classified.hpp"
#include "core/kernels/kernels.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class CpuBf16 : public Program {
 protected:
  // The features of the model `m` on the dataset `d`. The cache's keys ignore the instruction set.
  Floats3 features(const std::string& precision, const std::string& isa) {
    const std::string folder = fmt::format("run{}", ++runs_);
    const Finished finished = shell(
        here,
        fmt::format("REELMARK_MAX_ISA={} ", isa) +
            command(fmt::format("extract job.toml --out {0} --cache {0}/cache --set models.m.precision={1}",
                                folder, precision)));
    if (finished.code != 0) throw std::runtime_error(finished.log);
    return read_hdf5<Floats3>(here / folder / "features/m/d.h5", "features");
  }

  // The worst distance between the first views of a video, relative to the expected one's length.
  static double worst_distance(const Floats3& found, const Floats3& expected) {
    double worst = 0;
    for (std::size_t video = 0; video < expected.size(); ++video) {
      double distance = 0;
      double length = 0;
      for (std::size_t i = 0; i < expected[video].at(0).size(); ++i) {
        distance = std::hypot(distance, found.at(video).at(0).at(i) - expected[video][0][i]);
        length = std::hypot(length, expected[video][0][i]);
      }
      if (!(distance / length <= worst)) worst = distance / length;
      if (std::isnan(worst)) break;
    }
    return worst;
  }

  void write_small_job(const std::string& model) const {
    here.write("clips.csv", fmt::format("path,label\n{},sea\n", fixture("frames").string()));
    here.write(
        "job.toml",
        fmt::format("[models.m]\nweights = '{}'\nframes = 4\nstride = 2\nclips = 1\nresize = 28\ncrop = 24\n"
                    "[datasets.d]\nformat = 'csv'\nannotations = 'clips.csv'\n",
                    fixture("models/" + model).string()));
  }

 private:
  int runs_ = 0;
};

TEST_F(CpuBf16, RoundsOnlyWhereTheProcessorHasTheInstructions) {
  if (!kernels::best().wide) GTEST_SKIP() << "needs AVX2";
  for (const char* model : {"r2plus1d", "videomae"}) {
    write_small_job(model);
    const Floats3 expected = features("fp32", "avx2");
    EXPECT_EQ(features("bf16", "avx2"), expected) << model;
    const double distance = worst_distance(features("bf16", "avx512_bf16"), expected);
    EXPECT_LT(distance, 0.02) << model;
    EXPECT_EQ(distance > 1e-4, kernels::bf16() != nullptr) << model << " " << distance;
  }
}

// Processors with AMX, or without AVX2, take this path.
TEST_F(CpuBf16, RunsOnAtensLayersToo) {
  for (const char* model : {"r2plus1d", "videomae"}) {
    write_small_job(model);
    const double distance = worst_distance(features("bf16", "baseline"), features("fp32", "baseline"));
    EXPECT_TRUE(distance > 1e-4 && distance < 0.05) << model << " " << distance;
  }
}

TEST_F(CpuBf16, AnUnknownInstructionSetIsRefused) {
  write_small_job("videomae");
  const Finished finished = shell(here, "REELMARK_MAX_ISA=sse " + command("extract job.toml"));
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"REELMARK_MAX_ISA is 'sse'", "avx512_bf16"}));
}

// One video of each class. docs/validation.md has the figures for all 150.
TEST_F(CpuBf16, RealDinov2StaysWithinOnePercentOfFp32) {
  const fs::path folder = real_videos() / "actions";
  if (!fs::exists(folder / "clips.csv")) GTEST_SKIP() << "needs the clips in " << folder;
  if (!kernels::best().wide) GTEST_SKIP() << "needs AVX2";
  if (const auto cause = why_hub_lacks(here, "facebook/dinov2-small")) GTEST_SKIP() << *cause;
  const std::string all = read_text(folder / "clips.csv");
  std::string some = "path,label,split\n";
  int number = 0;
  for (const std::string_view line : lines_of(all)) {
    if (number++ % 15 == 1) some += fmt::format("{}/{}\n", folder.string(), line);
  }
  here.write("clips.csv", some);
  here.write("job.toml",
             "models.m.weights = 'hf:facebook/dinov2-small'\ndatasets.d = {format = 'csv', annotations = "
             "'clips.csv'}\n");
  const Floats3 expected = features("fp32", "avx512_bf16");
  ASSERT_EQ(expected.size(), 10);
  EXPECT_LT(worst_distance(features("bf16", "avx512_bf16"), expected), 0.01);
}

}  // namespace
}  // namespace reelmark::test
