#include "app/stripes.hpp"

namespace reelmark::test {
namespace {

class Cache : public OnStripes {
 protected:
  std::vector<int> work(const std::string& arguments = "") const {
    return work_of(run("--only episodes " + arguments));
  }
};

TEST_F(Cache, ComputesOnlyWhatIsNew) {
  EXPECT_EQ(work("--set evaluations.episodes.split=train --set evaluations.episodes.shots=1"),
            (std::vector{32, 32, 0}));
  EXPECT_EQ(work(), (std::vector{16, 16, 32}));
  const Json first = results()["results"];
  EXPECT_EQ(work(), (std::vector{0, 0, 48}));
  EXPECT_EQ(results()["results"][0]["metrics"], first[0]["metrics"]);

  write_synthetic_videos(here / "other", 3, 1);
  fs::copy_file(here / "other/east/000.mp4", here / "east/000.mp4", fs::copy_options::overwrite_existing);
  EXPECT_EQ(work(), (std::vector{1, 1, 47}));
  EXPECT_NE(results()["results"][0]["hashes"]["data"], first[0]["hashes"]["data"]);
}

TEST_F(Cache, ARunReportsWhereItsTimeWent) {
  const Json first = run()["seconds"];
  double sum = 0;
  for (const char* phase : {"planning", "loading", "extracting", "evaluating"})
    sum += first["phases"].at(phase).get<double>();
  EXPECT_NEAR(sum, first["total"].get<double>(), 1e-6);
  for (const char* stage : {"decoding", "model"}) {
    EXPECT_GT(first["stages"]["extracting"].at(stage), 0);
    EXPECT_LE(first["stages"]["extracting"].at(stage), first["phases"]["extracting"]);
  }
  EXPECT_FALSE(run()["seconds"]["phases"].contains("extracting"));
}

TEST_F(Cache, IsKeyedByWeightsViewAndPrecisionButNotByPath) {
  work();
  for (const char* change : {"seed=1", "stride=2", "mean=0.5", "precision=bf16", "config.width=4"}) {
    EXPECT_EQ(work(fmt::format("--set models.tiny.{}", change)), (std::vector{48, 48, 0})) << change;
  }
  write_synthetic_videos(here / "moved", 6, 0);
  EXPECT_EQ(work("--set datasets.clips.videos=moved"), (std::vector{0, 0, 48}));
}

TEST_F(Cache, DecodesOnceForAllModelsAndViews) {
  write_job(fmt::format(R"([models.dino]
weights = '{}'
[views.a]
resize = 28
crop = 28
mean = 0.1
[views.b]
resize = 21
crop = 14
[evaluations.episodes]
task = "few_shot"
view = ["a", "b"]
)",
                        fixture("models/dinov2").string()));
  EXPECT_EQ(work("--only dino --set evaluations.episodes.view=a"), (std::vector{16, 16, 0}));
  EXPECT_EQ(work("--set evaluations.episodes.split=all"), (std::vector{48, 4 * 48 - 16, 16}));
  const Json shared = results()["results"];
  const Json apart =
      run("--set evaluations.episodes.split=all --only dino --set evaluations.episodes.view=b --cache apart");
  EXPECT_EQ(apart["results"][0]["metrics"], shared[3]["metrics"]);
}

TEST_F(Cache, ARerunStillRecordsTheFormAndSizeOfItsInput) {
  work();
  const Json input = run("--only episodes")["provenance"]["inputs"]["clips"];
  const Finished probed =
      shell(here, "ffprobe -v error -show_entries stream=codec_name,width,height -of csv=p=0 east/000.mp4");
  EXPECT_EQ(fmt::format("{},{},{}\n", to_plain_text(input["codec"]), to_text(input["width"]),
                        to_text(input["height"])),
            probed.out);
  EXPECT_EQ(input["form"], "video");
}

TEST_F(Cache, RecomputesALostShard) {
  work("--set shard_seconds=0");
  const std::vector<fs::path> shards = files_in(*fs::directory_iterator(here / "cache/features"), ".h5");
  ASSERT_EQ(shards.size(), 48);
  fs::remove(shards[0]);
  fs::resize_file(shards[1], 10);
  EXPECT_EQ(work(), (std::vector{2, 2, 46}));
}

}  // namespace
}  // namespace reelmark::test
