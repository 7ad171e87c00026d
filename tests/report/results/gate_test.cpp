#include "report/results/gate.hpp"

#include "metrics/paired.hpp"
#include "reelmark/core/error.hpp"
#include "report/leaderboard.hpp"
#include "report/results/made_runs.hpp"
#include "report/texts.hpp"

namespace reelmark::test {
namespace {

Names pairs_of(const Json& report) {
  Names pairs;
  for (const Json& pair : report["comparisons"])
    pairs.push_back(to_plain_text(pair["base_model"]) + " " + to_plain_text(pair["new_model"]));
  return pairs;
}

TEST(Gate, GivesMcNemarsIntervalAndCorrectsIt) {
  const Scratch here;
  const Json untrained = {{"counts", {{"train", nullptr}}}};
  const auto base = made_run(here / "a", {made_row("m", "00000000000000000010"), made_row("n", "0000")});
  const auto newer = made_run(
      here / "b", {made_row("m", "77111111111000000000", untrained), made_row("n", "0001", untrained)});
  // With 11 losses and one win, the difference is -10 / 20 and the half-width is (z * sqrt(12) + 1) / 20.
  const Json alone = compare_runs(base, newer, {.new_model = "m"})["comparisons"][0];
  EXPECT_NEAR(alone["difference"].get<double>(), -0.5, 1e-12);
  EXPECT_NEAR(alone["high"].get<double>(), -0.5 + (1.959964 * std::sqrt(12) + 1) / 20, 1e-6);
  const Json both = compare_runs(base, newer, {});
  EXPECT_NEAR(both["comparisons"][0]["high"].get<double>(), -0.5 + (2.241403 * std::sqrt(12) + 1) / 20, 1e-6);
  EXPECT_EQ(both["regression"], true);
  EXPECT_EQ(both["comparisons"][1]["verdict"], "unclear");
  EXPECT_EQ(compare_runs(base, newer, {.min_drop = 0.51})["regression"], false);
  EXPECT_EQ(compare_runs(newer, base, {})["comparisons"][0]["verdict"], "better");
  for (const auto& [metric, difference] : {std::pair{"top5", -0.1}, {"mean_per_class", (-1 - 6.0 / 16) / 2}})
    EXPECT_NEAR(compare_runs(base, newer, {.metric = metric})["comparisons"][0]["difference"].get<double>(),
                difference, 1e-12);
}

TEST(Gate, AllowsForTheTrainingSetAndForGroups) {
  const Scratch here;
  const auto base = made_run(here / "a", {made_row("m", "00000000000000000010")});
  Row row = made_row("m", "77111111111000000000");
  const auto high = [&](const char* folder) {
    return compare_runs(base, made_run(here / folder, {row}), {})["comparisons"][0]["high"].get<double>();
  };
  // 100 training videos add at most a fifth to the variance of 20 test videos.
  EXPECT_NEAR(high("b"), -0.5 + (1.959964 * std::sqrt(12 * 1.2) + 1) / 20, 1e-6);
  // Four groups change by -1, -1, -0.2 and 0.2. That is a standard error of 0.3, and t has 3 degrees of
  // freedom.
  for (int video = 0; video < 20; ++video) row.outcomes["groups"].push_back(video / 5);
  EXPECT_NEAR(high("c"), -0.5 + 3.182446 * 0.3 + 1.0 / 20, 1e-6);
}

// The jackknife over four videos gives a standard error of 0.03, and t has 3 degrees of freedom.
TEST(Gate, AVarianceFromFewVideosOfThePoolTakesStudentsT) {
  const std::vector effects = {0.03, -0.01, -0.01, -0.01};
  const Difference difference =
      paired_episodes(std::vector(1000, 0.0), {effects, effects}, std::vector(4, 0), {});
  EXPECT_NEAR(difference.half_width(1), 3.182446 * 0.03 + 1.0 / 1000, 1e-6);
}

TEST(Gate, ADifferenceOfFractionsStaysWithinOne) {
  const Scratch here;
  const auto right = made_run(here / "a", {made_row("m", "0000")});
  const auto wrong = made_run(here / "b", {made_row("m", "1111")});
  EXPECT_EQ(compare_runs(right, wrong, {})["comparisons"][0]["low"], -1);
  EXPECT_EQ(compare_runs(wrong, right, {})["comparisons"][0]["high"], 1);
}

TEST(Gate, AnErrorThatRisesIsARegression) {
  const Scratch here;
  const auto counted = [](const std::string& model, double error, double swing) {
    Row result = made_row(model, "0000");
    result.primary_metric = "relative_error";
    result.metrics = {{.name = "relative_error", .value = error, .higher_is_better = false}};
    result.outcomes = {{"kind", "resampled"}, {"ids", Names(100, "id")}};
    result.outcomes["values"]["relative_error"] = {error - swing, error, error + swing};
    return result;
  };
  const auto runs =
      made_run(here.path(), {counted("m/1", 0.2, 0.1), counted("m/2", 0.9, 0.1), counted("m/3", 0.3, 0.12)});
  const Json best = compare_runs(runs, runs, {.base_model = "best"});
  EXPECT_EQ(pairs_of(best), Names{"m/1 m/3"});
  EXPECT_EQ(best["regression"], true);
  // The bootstrap differences have a standard deviation of 0.02. The base is the best of two models, so the
  // interval is corrected for two comparisons.
  EXPECT_NEAR(best["comparisons"][0]["low"].get<double>(), 0.1 - 2.241403 * 0.02 - 0.01, 1e-6);
  EXPECT_TRUE(mentions(comparison_text(best), {"0.2000", "+0.1000 [+0.0452"}));
  EXPECT_EQ(compare_runs(runs, runs, {})["comparisons"][0]["verdict"], "better");
  EXPECT_EQ(Leaderboard(runs).boards[0].standings[0].name(), "m/1");
}

TEST(Gate, APartialRowIsNotTheBestAmongCompleteOnes) {
  const Scratch here;
  const auto runs = made_run(
      here.path(),
      {made_row("m/1", "0001"), made_row("m/2", "0000", {{"status", "partial"}}), made_row("m/3", "0011")});
  EXPECT_EQ(pairs_of(compare_runs(runs, runs, {.base_model = "best"})), Names{"m/1 m/3"});
}

TEST(Gate, ChoosesWithinEachGlob) {
  const Scratch here;
  const Json failed = {{"status", "failed"}, {"error", "truncated"}};
  Row broken = made_row("a/20", "0000", failed);
  broken.metrics.clear();
  const auto runs = made_run(
      here.path(), {made_row("a/100", "0011"), made_row("a/9", "0000"), made_row("a/10", "0001"), broken,
                    made_row("b/1", "0111"), made_row("b/2", "0111"), made_row("fixed", "0000")});
  EXPECT_EQ(pairs_of(compare_runs(runs, runs, {})), (Names{"a/10 a/100", "b/1 b/2"}));
  const Json best = compare_runs(runs, runs, {.base_model = "best"});
  EXPECT_EQ(pairs_of(best), (Names{"a/9 a/100", "b/1 b/2"}));
  EXPECT_EQ(best["corrected_for"], 3);
  EXPECT_EQ(pairs_of(compare_runs(runs, runs, {.base_model = "fixed"})), (Names{"fixed a/100", "fixed b/2"}));
  EXPECT_EQ(pairs_of(compare_runs(runs, runs, {.new_model = "a/10"})), Names{"a/9 a/10"});
  EXPECT_TRUE(mentions(message_of<InputError>([&] { compare_runs(runs, runs, {.new_model = "a/9"}); }),
                       {"nothing to pair"}));
}

TEST(Gate, JudgesWhatIsNewSinceTheOtherRunOrTheLastNight) {
  const Scratch here;
  const auto monday = made_run(here / "a", {made_row("n/1", "0000")});
  EXPECT_EQ(compare_runs(monday, monday, {.may_be_first = true})["comparisons"].size(), 0);
  EXPECT_EQ(pairs_of(compare_runs(
                monday, made_run(here / "b", {made_row("n/1", "0000"), made_row("n/2", "1111")}), {})),
            (Names{"n/1 n/1", "n/1 n/2"}));

  const auto next_night = [&](const char* folder, const std::vector<Row>& rows) {
    if (exists(here / folder / "results.json"))
      fs::rename(here / folder / "results.json", here / folder / ("results-" + unique_name() + ".json"));
    const auto runs = made_run(here / folder, rows);
    return compare_runs(runs, runs, {.may_be_first = true});
  };
  Row unfinished = made_row("n/3", "0000", {{"status", "failed"}});
  unfinished.metrics.clear();
  const Json hidden = next_night("a", {made_row("n/2", "1111"), unfinished});
  EXPECT_EQ(pairs_of(hidden), Names{"n/1 n/2"});
  EXPECT_EQ(hidden["unpaired"][0]["was_due"], true);
  EXPECT_EQ(next_night("a", {made_row("n/2", "1111")})["unpaired"].size(), 0);

  next_night("c", {made_row("last", "0000")});
  EXPECT_EQ(next_night("c", {made_row("last", "1111")})["comparisons"][0]["difference"], -1);
  EXPECT_TRUE(mentions(message_of<InputError>(
                           [&] { next_night("d", {made_row("n/1", "0000"), made_row("n/final", "1111")}); }),
                       {"n/final or n/1 is the latest"}));
}

TEST(Gate, PairsOnlyRowsWithTheSameSettingsAndLabels) {
  const Scratch here;
  const auto base = made_run(here / "a", {made_row("m", "000000")});
  const Json fewer = compare_runs(
      base, made_run(here / "b", {made_row("other", "00001", {{"hashes", {{"protocol", "q"}}}})}), {});
  EXPECT_EQ(fewer["comparisons"][0]["paired"], 5);
  EXPECT_TRUE(mentions(to_text(fewer["comparisons"][0]["notes"]),
                       {"that both scored", "data differ", "views differ"}));

  Row relabelled = made_row("m", "00000");
  relabelled.outcomes["labels"][0] = 1;
  for (const auto& [row, cause] :
       {std::pair{made_row("m", "000000", {{"settings", {{"train_samples", 16}}}}), "these settings"},
        {relabelled, "label"}})
    EXPECT_TRUE(mentions(message_of<InputError>([&] { compare_runs(base, made_run(here / "c", {row}), {}); }),
                         {"nothing to pair", cause}));
}

TEST(Gate, PairsRankingsDirectionsAndSeveralLabels) {
  const Scratch here;
  const auto difference = [&](const std::string& metric, const char* common, const char* before,
                              const char* after) {
    const auto run_of = [&](const char* name, const char* own) {
      Row result = made_row("m", "000", {{"metrics", {{metric, {{"value", 0}, {"low", 0}, {"high", 0}}}}}});
      result.outcomes = Json::parse(fmt::format(R"({{"ids": ["a", "b", "c"], {}, {}}})", common, own));
      return made_run(here / name, {result});
    };
    return compare_runs(run_of("a", before), run_of("b", after),
                        {.metric = metric})["comparisons"][0]["difference"]
        .get<double>();
  };
  EXPECT_NEAR(difference("recall_at_5", R"("kind": "queries")", R"("first_matches": [0, 4, 4])",
                         R"("first_matches": [4, 5, -1])"),
              -2.0 / 3, 1e-9);
  EXPECT_NEAR(difference("map", R"("kind": "queries")", R"("average_precisions": [1, 0.5, 0])",
                         R"("average_precisions": [1, 0.2, 0])"),
              -0.1, 1e-9);
  EXPECT_NEAR(difference("accuracy", R"("kind": "directions")",
                         R"("correct": [[true, true], [true, true], [false, false]])",
                         R"("correct": [[true, false], [true, true], [false, false]])"),
              -1.0 / 6, 1e-9);
  EXPECT_NEAR(difference("map", R"("kind": "multi_label", "classes": ["x"], "labels": [[0], [], []])",
                         R"("scores": [[3], [2], [1]])", R"("scores": [[1], [2], [3]])"),
              1.0 / 3 - 1, 1e-9);
}

}  // namespace
}  // namespace reelmark::test
