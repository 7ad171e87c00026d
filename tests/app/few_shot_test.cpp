#include "app/stripes.hpp"
#include "core/random.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

using FewShot = OnStripes;

constexpr const char* every_untrained_matcher = R"([evaluations.e]
task = "few_shot"
split = "all"
episodes = 300
save_episodes = true
matcher = ["prototype", {name = "prototype", distance = "euclidean"}, "tsn", "simpleshot", "nearest", "bimhm",
           {name = "bimhm", form = "trokens"}, "otam", {name = "otam", lambda = 0.5}]
)";

TEST_F(FewShot, SavedEpisodesReplayTheSameOnAnyRankCount) {
  write_job(every_untrained_matcher + std::string("shots = 2\nqueries = 'all'\n"));
  const Json first = run("--set models.tiny.frames=16")["results"];
  ASSERT_EQ(first.size(), 9);
  EXPECT_EQ(first[8]["settings"]["matcher"], "otam(lambda=0.5)");
  EXPECT_EQ(first[8]["settings"]["queries"], "all");
  std::vector<Json> expected;
  for (const Json& row : first) expected.push_back(outcomes(row));
  ASSERT_EQ(files_in(here / "runs/job/episodes", ".jsonl").size(), 1);

  write_job(every_untrained_matcher + fmt::format("seed = 9\nshots = [1, 5]\nepisode_file = 'runs/job/{}'\n",
                                                  to_plain_text(first[0]["episode_file"])));
  const Json replayed = run("--set models.tiny.frames=16", 3)["results"];
  ASSERT_EQ(replayed.size(), 9);
  for (std::size_t i = 0; i < 9; ++i) {
    EXPECT_EQ(replayed[i]["settings"]["shots"], 2);
    EXPECT_EQ(replayed[i]["settings"]["queries"], 4);
    EXPECT_EQ(replayed[i]["metrics"], first[i]["metrics"]);
    EXPECT_TRUE(outcomes(replayed[i]) == expected[i]) << i;
  }
  EXPECT_FALSE(expected[7] == expected[5]);
}

TEST_F(FewShot, ExportedStepsScoreAsTheVideosDo) {
  write_job("[evaluations.e]\ntask = 'few_shot'\nsplit = 'all'\nmatcher = 'otam'\n");
  const Json from_videos = run("--set models.tiny.frames=16")["results"][0];
  ASSERT_EQ(reelmark("extract job.toml --set models.tiny.frames=16").code, 0);
  const Json rows =
      run("--only file --set \"datasets.file={format='features', "
          "annotations='runs/job/features/tiny/clips.h5'}\"")["results"];
  EXPECT_EQ(rows[0]["metrics"], from_videos["metrics"]);

  const Finished without = reelmark(
      "run job.toml --only file --set datasets.file.format=features --set datasets.file.annotations=" +
      shell_word(fixture("probes/narrow.h5")));
  EXPECT_EQ(without.code, 2);
  EXPECT_TRUE(mentions(without.log, {"narrow.h5", "/steps is missing"}));
}

TEST_F(FewShot, MistakesAreRefusedBeforeAnyVideoIsDecoded) {
  here.write(
      "e.jsonl",
      R"({"support": [["east/000.mp4"], ["west/000.mp4"]], "query": [["east/001.mp4"], ["west/1.mp4"]]})");
  const std::vector<std::pair<std::string, Names>> cases = {
      {"episode_file = 'e.jsonl'", {"e.jsonl:1", "'west/1.mp4'"}},
      {"queries = 'al'", {"did you mean 'all'"}},
      {"queries = 'all'\nshots = 2", {"class 'east' has 2 videos", "\"all\""}},
      {"matcher = {name = 'otam', lamda = 1}", {"did you mean 'lambda'"}},
      {"matcher = 'trx'", {"other classes", "8 classes", "'east'"}}};
  for (const auto& [keys, parts] : cases) {
    write_job("[evaluations.e]\ntask = 'few_shot'\n" + keys);
    const Finished finished = reelmark("run job.toml");
    EXPECT_EQ(finished.code, 2) << keys;
    EXPECT_TRUE(mentions(finished.log, parts));
  }
  EXPECT_FALSE(fs::exists(here / "cache/features"));
}

// Each class is a sequence in the first 4 channels. The other 12 are louder, and say nothing.
void write_sequences(const fs::path& path, const std::function<int(int)>& content = std::identity()) {
  Floats3 steps;
  std::vector<int> labels;
  Names ids;
  Names splits;
  for (int video = 0; video < 40 * 8; ++video) {
    labels.push_back(video / 8);
    RandomStream of_class(0, "class", content(video) / 8);
    RandomStream own(0, "video", content(video));
    for (std::vector<float>& frame : steps.emplace_back(4, std::vector<float>(16))) {
      for (std::size_t i = 0; i < 16; ++i)
        frame[i] = static_cast<float>(i < 4 ? 2 * of_class.uniform() - 1 : 4 * own.uniform() - 2);
    }
    ids.push_back(std::to_string(video));
    splits.emplace_back(video < 28 * 8 ? "train" : video < 34 * 8 ? "val" : "test");
  }
  HighFive::File file(path.string(), HighFive::File::Truncate);
  file.createDataSet("steps", steps);
  file.createDataSet("labels", labels);
  file.createDataSet("ids", ids);
  file.createDataSet("split", splits);
}

TEST_F(Program, TrxLearnsWhichChannelsMatterAndItsWeightsLoad) {
  write_sequences(here / "sequences.h5");
  const std::string job =
      "[datasets.d]\nformat = 'features'\nannotations = 'sequences.h5'\n"
      "[evaluations.e]\ntask = 'few_shot'\nepisodes = 200\nshots = 2\n[evaluations.e.matcher]\nname = "
      "'trx'\nwidth = 16\n";
  here.write(
      "job.toml",
      job +
          "learning_rate = 0.02\nepisodes_per_epoch = 60\nepisodes_per_step = 3\nvalidation_episodes = 50\n");
  const auto accuracy = [](const Json& row) { return row["metrics"]["accuracy"]["value"].get<double>(); };
  const Json untrained = run("--set evaluations.e.matcher.epochs=0")["results"][0];
  const Json together = run("--set evaluations.e.matcher.epochs=4 --cache other", 2)["results"][0];
  const Json alone = run("--set evaluations.e.matcher.epochs=4")["results"][0];
  EXPECT_LT(accuracy(untrained), 0.5);
  EXPECT_GT(accuracy(alone), 0.9);
  EXPECT_NEAR(together["training"]["losses"][3].get<double>(), alone["training"]["losses"][3].get<double>(),
              1e-3);
  EXPECT_EQ(alone["chosen"]["by"], "validation");

  here.write("job.toml",
             job + fmt::format("weights = 'runs/job/{}'\n", to_plain_text(alone["weights_file"])));
  EXPECT_EQ(run("", 3)["results"][0]["metrics"], alone["metrics"]);
  const Finished on_training = reelmark("run job.toml --set evaluations.e.split=train");
  EXPECT_EQ(on_training.code, 2);
  EXPECT_TRUE(mentions(on_training.log, {"has learnt from", "224 tested videos"}));

  write_sequences(here / "sequences.h5", [](int video) { return 319 - video; });
  const Finished reordered = reelmark("run job.toml");
  EXPECT_EQ(reordered.code, 2);
  EXPECT_TRUE(mentions(reordered.log, {"has learnt from", "48 tested videos"}));

  write_sequences(here / "sequences.h5", [](int video) { return video == 300 ? 7 : video; });
  here.write("job.toml", job);
  const Finished copied = reelmark("run job.toml");
  EXPECT_EQ(copied.code, 2);
  EXPECT_TRUE(mentions(copied.log, {"same content", "'300' and '7' (train)"}));
  EXPECT_EQ(occurrences(copied.log, "training trx"), 0);
}

}  // namespace
}  // namespace reelmark::test
