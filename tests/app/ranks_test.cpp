#include "app/stripes.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class UnderMpi : public OnStripes {};

TEST_F(UnderMpi, OneTwoAndThreeRanksAgree) {
  const Json alone = run("--cache alone")["results"];
  std::vector<Json> expected;
  for (const Json& row : alone) expected.push_back(outcomes(row));
  for (const int ranks : {2, 3}) {
    const Json together = run(fmt::format("--cache on{} --set shard_seconds=0.01", ranks), ranks);
    EXPECT_EQ(together["provenance"]["ranks"], ranks);
    EXPECT_EQ(work_of(together), (std::vector{48, 48, 0}));
    for (std::size_t i = 0; i < alone.size(); ++i) {
      const Json& row = together["results"][i];
      for (const char* key : {"metrics", "chosen", "counts", "hashes"}) EXPECT_EQ(row[key], alone[i][key]);
      // A probe's gradients are summed in another order, which shows in the last digits of its probabilities.
      for (const Json& change : Json::diff(expected[i], outcomes(row))) {
        const std::string path = change["path"];
        ASSERT_TRUE(path.starts_with("/top_probabilities/")) << row["evaluation"] << path;
        EXPECT_NEAR(change["value"].get<double>(), expected[i][Json::json_pointer(path)].get<double>(), 1e-4);
      }
    }
  }
}

TEST_F(UnderMpi, RanksThatShareTheReadingOfFeaturesScoreAsOneDoes) {
  ASSERT_EQ(reelmark("extract job.toml").code, 0);
  write_job(R"([datasets.file]
format = "features"
annotations = "runs/job/features/tiny/clips.h5"
[evaluations.ranked]
task = "retrieval"
[evaluations.audited]
task = "knn"
datasets = ["clips"]
shortcuts = true
)");
  const Json alone = run("--set shard_seconds=0")["results"];
  const Json together = run("", 3)["results"];
  ASSERT_EQ(together.size(), 3);
  for (std::size_t i = 0; i < 3; ++i) {
    for (const char* key : {"metrics", "outcomes"}) EXPECT_EQ(together[i][key], alone[i][key]);
  }
  EXPECT_EQ(together[2]["shortcuts"], alone[2]["shortcuts"]);
}

TEST_F(UnderMpi, GroupsTrainSideBySide) {
  const std::string sweep = "--only probe --set 'evaluations.probe.train_samples=[8, 16, \"all\"]'";
  const Json alone = run(sweep)["results"];
  const Json grouped = run(sweep + " --set ranks_per_training=2", 3)["results"];
  ASSERT_EQ(grouped.size(), 3);
  for (std::size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(grouped[i]["metrics"], alone[i]["metrics"]);
    EXPECT_EQ(grouped[i]["counts"]["train"], 8 << i);
  }
}

TEST_F(UnderMpi, ARankThatIsInNoGroupWaitsForTheTraining) {
  write_job("[evaluations.tuned]\ntask = 'augmented_linear'\nbatch_size = 8\nmicro_batch = 2\nepochs = 1\n");
  const double loss = run("--cache alone")["results"][0]["training"]["losses"][0];
  const Finished four = reelmark("run job.toml --set ranks_per_training=3", 4);
  EXPECT_TRUE(mentions(four.log, {"1 training on groups of 3 ranks", "steps on 3 ranks"}));
  EXPECT_EQ(four.code, 0);
  EXPECT_NEAR(results()["results"][0]["training"]["losses"][0].get<double>(), loss, 1e-3);
}

TEST_F(UnderMpi, MoreRanksThanVideos) {
  here.write("clips.csv",
             "path,label,split\neast/000.mp4,e,train\nnorth/000.mp4,n,train\neast/001.mp4,e,test\nnorth/"
             "001.mp4,n,test\n");
  const std::string two_ways =
      "--set evaluations.episodes.ways=2 --set evaluations.episodes.shots=1 --set "
      "evaluations.episodes.episodes=3";
  const Json crowded = run(two_ways, 5);
  EXPECT_EQ(work_of(crowded), (std::vector{4, 4, 0}));
  const Json alone = run(two_ways + " --cache other");
  for (const int i : {0, 1}) EXPECT_EQ(crowded["results"][i]["metrics"], alone["results"][i]["metrics"]);

  ASSERT_EQ(reelmark("extract job.toml --cache third " + two_ways, 5).code, 0);
  EXPECT_EQ(read_hdf5<Names>(here / "runs/job/features/tiny/clips.h5", "ids").size(), 4);
}

TEST_F(UnderMpi, BadInputIsOneMessageAndExit2) {
  const Finished finished = reelmark("run job.toml --set evaluations.probe.epoch=3", 3);
  EXPECT_EQ(finished.code, 2);
  EXPECT_EQ(occurrences(finished.log, "did you mean 'epochs'?"), 1) << finished.log;
}

TEST_F(UnderMpi, AnErrorOnOneRankEndsAll) {
  const Finished finished = reelmark(
      fmt::format("run job.toml : -n 1 {} run job.toml --cache clips.csv/cache", shell_word(program_path())),
      2);
  EXPECT_EQ(finished.code, 2);
  EXPECT_EQ(occurrences(finished.log, "cannot write to clips.csv/cache"), 1) << finished.log;
}

TEST_F(UnderMpi, RanksMustReadTheSameJob) {
  const Finished finished = reelmark(
      fmt::format("run job.toml : -n 1 {} run job.toml --set seed=1", shell_word(program_path())), 2);
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"rank 2 read another job"}));
}

TEST_F(UnderMpi, SrunWithoutPmixIsRefused) {
  const Finished finished = shell(here, "SLURM_STEP_NUM_TASKS=4 " + command("run job.toml"));
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"--mpi=pmix"}));
}

}  // namespace
}  // namespace reelmark::test
