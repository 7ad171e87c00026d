#include "report/results/gate.hpp"
#include "report/results/made_runs.hpp"

namespace reelmark::test {
namespace {

Json run_of_day(int day, const Names& checkpoints) {
  return {{"provenance", {{"finished", fmt::format("2026-01-{:02}T02:00:00Z", day)}}},
          {"globs", {{"n", checkpoints}}}};
}

TEST(History, AFolderLeftFromAnEarlierJobArrayIsNotCurrent) {
  const Scratch here;
  made_run(here / "3", {made_row("n/2", "0000"), made_row("n/9", "0000")},
           run_of_day(1, {"n/1", "n/2", "n/9"}));
  made_run(here / "1", {made_row("n/1", "0000")}, run_of_day(2, {"n/1", "n/2"}));
  made_run(here / "2", {made_row("n/2", "1111")}, run_of_day(2, {"n/1", "n/2"}));
  const std::vector<StoredRun> runs = read_runs(here.path());
  const Json pairs = compare_runs(runs, runs, {})["comparisons"];
  ASSERT_EQ(pairs.size(), 1);
  EXPECT_EQ(pairs[0]["new_model"], "n/2");
  EXPECT_EQ(pairs[0]["difference"], -1);
}

TEST(History, EveryEarlierSetOfWeightsUnderOneNameIsABase) {
  const Scratch here;
  std::vector<StoredRun> runs;
  for (const char* places : {"0001", "0000", "0011", "0011", "0111"})
    runs = made_run(here.path(), {made_row("last", places)});
  EXPECT_EQ(runs.size(), 4);
  EXPECT_EQ(compare_runs(runs, runs, {})["comparisons"][0]["difference"], -0.25);
  EXPECT_EQ(compare_runs(runs, runs, {.base_model = "best"})["comparisons"][0]["difference"], -0.75);
}

TEST(History, ARunAtAnotherPrecisionKeepsTheEarlierOutcomes) {
  const Scratch here;
  const auto in = [](const char* precision) {
    return Json{{"precision", precision}, {"hashes", {{"weights", "w"}}}};
  };
  made_run(here.path(), {made_row("m", "0000", in("fp32"))});
  const std::vector<StoredRun> runs = made_run(here.path(), {made_row("m", "0011", in("fp16"))});
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(compare_runs({runs[0]}, {runs[1]}, {})["comparisons"][0]["difference"], -0.5);
}

TEST(History, AModelOfAnEarlierRunIsNamedButHidesNoNewOne) {
  const Scratch here;
  const auto base = made_run(here / "base", {made_row("old", "0000")});
  made_run(here / "new", {made_row("old", "0000")});
  const Json report = compare_runs(base, made_run(here / "new", {made_row("fresh", "1111")}), {});
  ASSERT_EQ(report["comparisons"].size(), 1);
  EXPECT_EQ(report["comparisons"][0]["new_model"], "fresh");
  ASSERT_EQ(report["unpaired"].size(), 1);
  EXPECT_EQ(report["unpaired"][0]["new_model"], "old");
}

}  // namespace
}  // namespace reelmark::test
