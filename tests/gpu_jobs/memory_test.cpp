// A GPU that is too small shrinks the batch, or the error names the key to change.
#include "app/stripes.hpp"
#include "gpu_jobs/on_gpu.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

std::string with_megabytes(double megabytes) {
  return fmt::format("REELMARK_SIMULATED_MEMORY_MB={}", megabytes);
}

double peak_megabytes(const Scratch& here, const std::string& name) {
  return simulator_report(here, name)["peak_bytes"].get<double>() / 1e6;
}

void expect_advice(const Scratch& here, double megabytes, const std::string& key,
                   const std::string& flags = "") {
  const Finished finished = run_on_gpus(here, {.flags = flags, .variables = with_megabytes(megabytes)});
  EXPECT_EQ(finished.code, 1) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"the GPU ran out of memory; ", key}));
}

using GpuMemory = OnSimulator<OnStripes>;

TEST_F(GpuMemory, ExtractionHalvesItsBatchAndGivesTheSameScores) {
  write_job("[evaluations.e]\ntask = 'retrieval'\n");
  const std::string flags = "--set models.tiny.batch_size=32 --set models.tiny.precision=fp32";
  const Json expected =
      results_on_gpus(here, {.name = "one", .flags = flags + " --set models.tiny.batch_size=1"});
  const Finished finished =
      run_on_gpus(here, {.flags = flags, .variables = with_megabytes(peak_megabytes(here, "one"))});
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"ran out of memory; going on with batches of"}));
  EXPECT_NEAR(
      read_json_object(here / "gpu/results.json")["results"][0]["metrics"]["map"]["value"].get<double>(),
      expected["results"][0]["metrics"]["map"]["value"].get<double>(), 0.005);
}

TEST_F(GpuMemory, WeightsOrOneInputThatCannotFitAreNamed) {
  write_job("[evaluations.e]\ntask = 'retrieval'\n");
  expect_advice(here, 0.1, "the weights of tiny");
  expect_advice(here, 4, "frames or crop", "--set models.tiny.resize=256 --set models.tiny.crop=256");
}

TEST_F(GpuMemory, ASweepOfFiftyCheckpointsRunsInWaves) {
  std::string bytes = read_bytes(fixture("models/videomae/model.safetensors"));
  for (int i = 0; i < 50; ++i) {
    bytes[bytes.size() - 4] = static_cast<char>(i);  // The low bits of the last weight.
    here.write(fmt::format("sweep/{}.safetensors", i), bytes);
  }
  fs::copy(fixture("models/videomae/config.json"), here / "sweep");
  std::string list = "path,label,split\n";
  const std::vector<fs::path> videos = files_under(here.path(), ".mp4");
  for (int i = 0; i < 4; ++i)
    list += fmt::format("{},{},{}\n", videos.at(i).string(), i % 2, i < 2 ? "train" : "test");
  here.write("job.toml", R"([datasets.clips]
format = "csv"
annotations = "clips.csv"
[models.run]
weights = "sweep/*.safetensors"
frames = 2
clips = 1
crops = 1
resize = 16
crop = 16
precision = "fp32"
[evaluations.e]
task = "retrieval"
)");
  here.write("clips.csv", list);
  const Json expected = results_on_gpus(here, {.name = "roomy"})["results"];
  for (const int ranks : {1, 2}) {
    const std::string name = fmt::format("cramped{}", ranks);
    const Finished finished = run_on_gpus(
        here, {.name = name, .ranks = ranks, .variables = with_megabytes(peak_megabytes(here, "roomy") / 4)});
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_TRUE(mentions(finished.log, {"waves"}));
    const Json rows = read_json_object(here / name / "results.json")["results"];
    ASSERT_EQ(rows.size(), 50);
    for (std::size_t i = 0; i < rows.size(); ++i) EXPECT_EQ(rows[i]["metrics"], expected[i]["metrics"]);
  }
}

TEST_F(GpuMemory, TasksOnFeaturesNameTheirKeys) {
  // The features are cached first, so that only the task itself is short of memory.
  write_job("[evaluations.e]\ntask = 'knn'\n");
  results_on_gpus(here, {.flags = "--set models.tiny.steps=true"});
  fs::remove_all(here / "gpu/cache/rows");
  for (const auto& [task, key] : {std::pair{"'linear'", "ranks_per_training"},
                                  {"'knn'", "--device cpu"},
                                  {"'retrieval'", "--device cpu"},
                                  {"'few_shot'\nsplit = 'all'", "memory_gb"}}) {
    write_job(fmt::format("[evaluations.e]\ntask = {}\n", task));
    expect_advice(here, 0.002, key);
  }
}

TEST_F(GpuMemory, FinetuningNamesMicroBatchAndItsTestShrinks) {
  write_job("[evaluations.e]\ntask = 'finetune'\nepochs = 1\nclips_per_epoch = 1\nmicro_batch = 32\n");
  expect_advice(here, 14, "micro_batch");
  const Finished finished = run_on_gpus(
      here,
      {.flags = "--set evaluations.e.micro_batch=2 --set models.tiny.clips=16 --set models.tiny.crops=16 "
                "--set models.tiny.resize=48 --set models.tiny.batch_size=256",
       .variables = with_megabytes(14)});
  EXPECT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.log, {"going on with batches of"}));
}

}  // namespace
}  // namespace reelmark::test
