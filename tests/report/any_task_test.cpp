// The report goes by what a row holds, so these tests give their tasks names that Reelmark does not have.
#include "report/leaderboard.hpp"
#include "report/results/gate.hpp"
#include "report/results/made_runs.hpp"
#include "report/table.hpp"

namespace reelmark::test {
namespace {

Row sharpness_row(int step, double value, const Json& outcomes = {}) {
  return {.evaluation = "focus",
          .task = "sharpness",
          .model = fmt::format("net/{}", step),
          .step = step,
          .dataset = "reef",
          .settings = {{"radius", 3}, {"recipe", 7}, {"matcher", false}},
          .hashes = {std::to_string(step), "d", "p"},
          .primary_metric = "sharp",
          .metrics = {{"sharp", value, value - 0.1, value + 0.1}, {"blur_error", 1.5, 1, 2}},
          .benchmark = Row::Benchmark{.name = "ucf101"},
          .details = {{"usage", "light"},
                      {"flops", 12},
                      {"breakdowns", {{"depth", {{{"name", "deep"}, {"value", value}}}}}}},
          .outcomes = outcomes};
}

TEST(AnyTask, IsReportedInEveryFormat) {
  const Scratch here;
  Row plain = sharpness_row(3, 0.6, {{"my_own", {1, 2}}});
  plain.details = Json::object();
  const auto runs = made_run(here.path(), {sharpness_row(1, 0.5), sharpness_row(2, 0.7), plain});
  EXPECT_TRUE(mentions(results_table(runs[0].rows),
                       {"focus: sharpness, radius 3", "net/2  reef     -     70.0 [60.0, 80.0]  1.500"}));
  const Leaderboard leaderboard(runs);
  EXPECT_TRUE(
      mentions(as_markdown(leaderboard), {"| 1 | net/2 |  | 70.0 [60.0, 80.0] | 1.500 |", "| 3 | net/1 |"}));
  EXPECT_TRUE(mentions(as_latex(leaderboard), {R"(sharp & blur\_error)"}));
  EXPECT_TRUE(
      mentions(as_csv(leaderboard), {"settings.radius", "focus,sharpness,net/2,2,reef,ok,sharp,0.7,"}));
  EXPECT_TRUE(mentions(as_html(leaderboard), {"1. focus on reef", "net at 2: 70.00", "<td>deep</td>",
                                              ">Task</th>", "ucf101, sharpness"}));
}

TEST(AnyTask, IsComparedIfItsOutcomesAreOfAKnownKind) {
  const Scratch here;
  const auto shares = [](double share) {
    return Json{{"kind", "shares"}, {"ids", {"a", "b"}}, {"shares", {share, 0.5}}};
  };
  const auto base = made_run(here / "a", {sharpness_row(1, 0.75, shares(1)), sharpness_row(2, 0.5),
                                          sharpness_row(3, 0.5, {{"kind", "mine"}})});
  const auto newer = made_run(here / "b", {sharpness_row(1, 0.25, shares(0)), sharpness_row(2, 0.5),
                                           sharpness_row(3, 0.5, {{"kind", "mine"}})});
  const Json report = compare_runs(base, newer, {});
  EXPECT_EQ(report["comparisons"].at(0)["difference"], -0.5);
  EXPECT_EQ(report["unpaired"].at(0)["cause"], "its task stores no outcomes");
  EXPECT_EQ(report["unpaired"].at(1)["cause"], R"(this release cannot pair outcomes of the kind "mine")");
}

TEST(AnyTask, AScoreOverEpisodesHasAMarginUnlessItsIntervalIsClipped) {
  Row row = sharpness_row(1, 0);
  row.metrics = {{"sharp", 0.99, 0.985, 0.995, {{"video_pool", 0.95, 1.0}}}};
  EXPECT_TRUE(mentions(results_table({&row, 1}), {"99.00 ± 0.50", "[95.00, 100.00]"}));
}

TEST(AnyTask, AScoreOnQuestionsShowsTheirNumberAndChance) {
  const Scratch here;
  Row row = sharpness_row(1, 0.5);
  row.counts = {{"listed", 6}, {"scored", 6}};
  row.details = {{"chance", 0.25}, {"usage", {{"prompt_tokens", 90}, {"completion_tokens", 6}}}};
  const auto runs = made_run(here.path(), {row});
  EXPECT_TRUE(mentions(results_table(runs[0].rows), {"n  chance  tokens in + out", "6  25.0    90 + 6"}));
  EXPECT_TRUE(
      mentions(as_markdown(Leaderboard(runs)), {"6 of 6 items", "| 1.500 [1.000, 2.000] | 6 | 25.0 |"}));
}

}  // namespace
}  // namespace reelmark::test
