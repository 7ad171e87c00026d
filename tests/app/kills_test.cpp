#include "app/disturbed.hpp"
#include "core/random.hpp"

namespace reelmark::test {
namespace {

struct Stage {
  std::string name;
  std::string evaluation;
  std::string event;
  std::size_t first;  // The events that fall within the stage.
  std::size_t count;
  bool on_root = false;
  bool has_features = false;  // They are cached, so that the events are counted from after them.
};

const std::vector<Stage> stages = {{"Decoding", "episodes", "video", 1, 12},
                                   {"WritingShards", "probe", "/features/", 1, 24},
                                   {"Heads", "probe", "collective", 50, 90},
                                   {"Finetuning", "tuned", "collective", 60, 16},
                                   {"SavingTraining", "tuned", "/trained/", 1, 18, true},
                                   {"Episodes", "episodes", "lease", 1, 6, false, true},
                                   {"SavingRows", "episodes", "/rows/", 1, 4, true},
                                   {"WritingResults", "probe", "/runs/job/", 5, 14, true}};

class Kills : public Disturbed, public ::testing::WithParamInterface<Stage> {
 protected:
  // False if the run ended before the event.
  bool kill_and_resume(RandomStream random, const Json& expected) const {
    const Stage& stage = GetParam();
    const std::string flags = "--only " + stage.evaluation;
    fs::remove_all(here / "cache");
    fs::remove_all(here / "runs");
    if (stage.has_features) {
      fs::copy(here / "calm/cache", here / "cache", fs::copy_options::recursive);
      fs::remove_all(here / "cache/rows");
    }
    const auto ranks = static_cast<int>(2 + random.below(2));
    const Fault fault{.action = "kill",
                      .on = stage.event,
                      .at = stage.first + random.below(stage.count),
                      .rank = stage.on_root ? 0 : random.below(ranks)};
    SCOPED_TRACE(fmt::format("{} on {} ranks", fault.variables(), ranks));
    const Finished killed = with(fault, flags, ranks);
    if (occurrences(killed.log, "injecting") == 0) return false;
    EXPECT_NE(killed.code, 0);
    EXPECT_TRUE(mentions(killed.log, {fmt::format("rank {}", fault.rank), "signal 9"}));
    if (exists(here / "runs/job/results.json")) expect_same_scores(results()["results"], expected);

    const std::size_t shards = cached("features", ".h5");
    const std::size_t rows = cached("rows", ".row");
    const bool was_training =
        cached("trained", "state.safetensors") > cached("trained", "weights.safetensors");
    const Finished resumed =
        reelmark("run job.toml --threads 1 " + flags, random.below(2) == 0 ? 1 : 5 - ranks);
    EXPECT_EQ(resumed.code, 0) << resumed.log;
    expect_same_scores(results()["results"], expected);
    EXPECT_EQ(results()["work"]["features_reused"], shards);
    EXPECT_EQ(results()["work"]["rows_reused"], rows);
    EXPECT_EQ(occurrences(resumed.log, "resuming after step"), was_training ? 1 : 0);
    return true;
  }
};

// REELMARK_TEST_KILLS is the number at each stage.
TEST_P(Kills, LoseNothing) {
  const Json expected = undisturbed("--only " + GetParam().evaluation);
  const int wanted = std::stoi(environment("REELMARK_TEST_KILLS").value_or("1"));
  int kills = 0;
  for (int seed = 0; kills < wanted && seed < 5 * wanted && !HasFailure(); ++seed)
    kills += kill_and_resume(RandomStream(seed, GetParam().name), expected) ? 1 : 0;
  EXPECT_EQ(kills, wanted);
}

INSTANTIATE_TEST_SUITE_P(At, Kills, ::testing::ValuesIn(stages),
                         [](const auto& each) { return each.param.name; });

TEST_F(Disturbed, ASignalToOneRankSavesAllAndExitsWith75) {
  const Json expected = undisturbed();
  for (const auto& [fault, evaluation] : {std::pair{Fault{"warn", "video", 12, 1}, "probe"},
                                          {{"warn", "collective", 60, 0}, "probe"},
                                          {{"warn", "collective", 69, 1}, "tuned"}}) {
    const Finished stopped = with(fault, std::string("--set shard_seconds=600 --only ") + evaluation, 2);
    EXPECT_EQ(stopped.code, 75) << stopped.log;
    EXPECT_EQ(status()["state"], "interrupted");
    EXPECT_EQ(status()["exit_code"], 75);
    EXPECT_GT(cached("features", ".h5"), 0);
  }
  EXPECT_EQ(cached("trained", "state.safetensors"), 1);
  expect_same_scores(run()["results"], expected);
  EXPECT_EQ(status()["state"], "done");
}

TEST_F(Disturbed, AStuckRankEndsTheJobAndIsNamedButASlowOneDoesNot) {
  const std::string flags = "--only episodes --set stuck_seconds=2";
  for (const auto& [action, cause] : {std::pair{"stop", "no sign of life"}, {"hang", "does not answer"}}) {
    const Finished finished = with({action, "/features/", 1, 1}, flags, 2);
    EXPECT_EQ(finished.code, 1);
    EXPECT_TRUE(mentions(finished.log, {"rank 1 on", "stuck_seconds = 2", cause}));
    fs::remove_all(here / "cache");
  }
  const Finished slow = with({"slow", "/features/", 1, 1}, flags, 2);
  EXPECT_EQ(slow.code, 0);
  EXPECT_TRUE(mentions(slow.log, {"injecting"}));
}

TEST_F(Disturbed, AVideoThatCrashesOrStallsTheDecoderIsSetAside) {
  const std::string flags = "--only probe --set stuck_seconds=1 --set max_failed=0.1";
  for (const auto& [action, told] :
       std::vector<std::pair<std::string, Names>>{{"crash", {"crashed the decoder"}},
                                                  {"spin", {"goes on without it"}},
                                                  {"hang", {"tries it once more", "goes on without it"}}}) {
    fs::remove_all(here / "cache");
    const Fault fault{.action = action, .on = "north/000.mp4"};
    for (const std::string& message : told)
      EXPECT_TRUE(mentions(with(fault, flags).log, {"north/000.mp4: ", message}));
    EXPECT_EQ(with(fault, flags).code, 0);
    EXPECT_TRUE(mentions(to_text(results()["failed_videos"]),
                         {"north/000.mp4", "stalled the decoder in an earlier run"}));
  }
  fs::last_write_time(here / "north/000.mp4", fs::file_time_type::clock::now());
  EXPECT_EQ(run(flags)["failed_videos"].size(), 0);
}

}  // namespace
}  // namespace reelmark::test
