#include "app/sweep.hpp"

#include "reelmark/core/hash.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace reelmark::test {
namespace {

TEST_F(OnASweep, OneBadCheckpointFailsItsOwnRowsOnly) {
  const Json sound = run("--cache calm")["results"];
  fs::resize_file(checkpoint(3, 2), 20'000);
  checkpoint(4, NAN);
  checkpoint(5, 1e37F);
  for (const int ranks : {2, 1}) {
    EXPECT_EQ(reelmark("run job.toml", ranks).code, 1);
    Json others = Json::array();
    std::map<int, std::string> errors;
    for (const Json& row : Json(results()["results"])) {
      if (row["step"] <= 2) others.push_back(row);
      errors[row["step"]] = row.value("error", "");
    }
    expect_same_scores(others, sound);
    EXPECT_TRUE(mentions(errors[3], {"step_3.safetensors"}));
    for (const int step : {4, 5})
      EXPECT_TRUE(mentions(errors[step], {fmt::format("step_{}", step), "NaN or infinity"}));
  }
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"Failed rows", "step_3.safetensors"}));
  EXPECT_EQ(reelmark("extract job.toml --out exported").code, 1);
  EXPECT_EQ(files_under(here / "exported", ".h5").size(), 2);
  EXPECT_EQ(reelmark("run job.toml --only net/step_3").code, 2);
}

TEST_F(OnASweep, ABadCheckpointFailsOnlyItsOwnFinetuning) {
  checkpoint(2, NAN);
  EXPECT_EQ(reelmark("run job.toml --only tuned --set evaluations.tuned.task=finetune "
                     "--set evaluations.tuned.epochs=1 --set evaluations.tuned.clips_per_epoch=1")
                .code,
            1);
  const Json rows = results()["results"];
  EXPECT_EQ(rows[0]["status"], "ok");
  EXPECT_TRUE(mentions(rows[1].value("error", ""), {"step_2", "NaN or infinity"}));
}

TEST_F(OnASweep, OnlyNewAndChangedCheckpointsAreEvaluated) {
  const Json before = run()["results"];
  checkpoint(2, 0.5);
  checkpoint(3, 2);
  const Json work = run()["work"];
  EXPECT_EQ(work["features_computed"], 2 * videos);
  EXPECT_EQ(work["rows_reused"], rows_each);
  EXPECT_EQ(work["rows_evaluated"], 2 * rows_each);
  EXPECT_EQ(results()["results"][0]["metrics"], before[0]["metrics"]);
  EXPECT_NE(results()["results"][1]["hashes"]["weights"], before[1]["hashes"]["weights"]);
  EXPECT_EQ(run("--set evaluations.episodes.episodes=1999")["work"]["rows_evaluated"], 3 * 2);
  here.write("clips.csv", boost::replace_first_copy(read_text(here / "clips.csv"), ",east,", ",west,"));
  EXPECT_LE(run()["work"]["rows_reused"], 3);  // The subset of 16 may not have that video.
}

TEST_F(OnASweep, ACheckpointThatChangesDuringTheRunIsNotUsed) {
  const Json expected = run("--cache calm")["results"];
  const Fault fault{.action = "cat ckpt/step_1.safetensors >ckpt/step_2.safetensors", .on = "recipe.json"};
  const Finished finished = shell(here, fault.variables() + command("run job.toml"));
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"step_2.safetensors: changed while it was being read"}));
  checkpoint(2, 1.01F);
  expect_same_scores(run()["results"], expected);
  EXPECT_EQ(work_of(results())[1], videos);
}

TEST_F(OnASweep, PartsShareItOutAndTheGateJoinsThem) {
  checkpoint(3, 1.02F);
  for (const char* part : {"1", "2"})
    EXPECT_EQ(reelmark(fmt::format("run job.toml --part {0}/2 --out parts/{0}", part)).code, 0);
  EXPECT_EQ(read_json_object(here / "parts/2/results.json")["results"].size(), rows_each);
  EXPECT_EQ(occurrences(reelmark("report parts --leaderboards --format csv").out, "net/step_"),
            3 * rows_each);
  const Finished calm = reelmark("compare parts --fail-on-regression");
  EXPECT_EQ(calm.code, 0);
  EXPECT_TRUE(
      mentions(calm.out, {"net/step_2", "net/step_3", "shots 5", "0 regressions", "over 4 comparisons"}));

  checkpoint(4, 0);
  run();
  EXPECT_EQ(reelmark("compare runs/job").code, 0);
  EXPECT_EQ(reelmark("compare runs/job --base-model best --fail-on-regression").code, 3);
  EXPECT_EQ(reelmark("compare runs/job --fail-on-regression --min-drop 99%").code, 0);
  const Json report = Json::parse(reelmark("compare parts runs/job --base-model net/step_1 --json").out);
  ASSERT_EQ(report["comparisons"].size(), rows_each);
  for (const Json& pair : report["comparisons"])
    EXPECT_NEAR(pair["difference"].get<double>(), pair["new"].get<double>() - pair["base"].get<double>(),
                1e-12);

  fs::resize_file(checkpoint(5, 1), 100);
  reelmark("run job.toml");
  const Finished unfinished = reelmark("compare runs/job --fail-on-regression --min-drop 99%");
  EXPECT_EQ(unfinished.code, 1);
  EXPECT_TRUE(mentions(unfinished.out, {"net/step_4", "net/step_5 on clips: it failed"}));
  EXPECT_EQ(reelmark("run job.toml --part 9/9 --out spare").code, 0);
  for (const char* wrong :
       {"--new-model net/step_9", "--min-drop 5", "--new-model net/step_4 --metric topfive"})
    EXPECT_EQ(reelmark(std::string("compare runs/job ") + wrong).code, 2) << wrong;
}

TEST_F(OnASweep, AStepIsTheNumberThatSaysSo) {
  fs::rename(here / "ckpt/step_2.safetensors", here / "ckpt/step_2-val_loss=0.60.safetensors");
  EXPECT_EQ(run("--only probe")["results"][1]["step"], 2);
}

TEST_F(OnASweep, AFeatureFileThatIsReplacedDuringTheRunIsNotScored) {
  reelmark("extract job.toml --out .");
  here.write("job.toml",
             "[datasets.d]\nformat = 'features'\nannotations = "
             "'features/net/step_1/clips.h5'\n[evaluations.e]\ntask = 'knn'\n");
  const Fault fault{.action = "cp features/net/step_2/clips.h5 features/net/step_1", .on = ".memo"};
  EXPECT_TRUE(mentions(shell(here, fault.variables() + command("run job.toml")).log,
                       {"clips.h5: changed while it was being read"}));
  EXPECT_EQ(files_under(here / "cache", ".row").size(), 0);
}

TEST_F(OnASweep, FeatureFilesAreComparedWithTheirRecipes) {
  reelmark("extract job.toml --only net/step_1 --out a");
  reelmark(
      "extract job.toml --only net/step_1 --out b --set models.net.antialias=false --set models.net.std=0.3");
  const auto compared = [&](const char* other) {
    return reelmark(
        fmt::format("compare a/features/net/step_1/clips.h5 {}/features/net/step_1/clips.h5", other));
  };
  EXPECT_TRUE(mentions(compared("a").out, {"240 videos in both", "largest difference of a value: 0;",
                                           "the recipes are the same"}));
  EXPECT_TRUE(mentions(compared("b").out, {"view.antialias", "view.std", "[0.3,0.3,0.3]"}));
}

TEST_F(OnASweep, TheCacheIsListedVerifiedAndPrunedByItsLastUse) {
  run();
  const fs::path foreign = here.write("cache/features/" + digest_of("").hex() + "/mine.h5", "not Reelmark's");
  const auto entries = [&](const std::string& action) {
    return Json::parse(reelmark("cache --json " + action).out)["entries"];
  };
  const auto age = [&](const fs::path& path) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::days(40));
  };
  for (const Json& entry : entries("list")) age(here / "cache" / to_plain_text(entry["path"]));
  const fs::path partial = here.write("cache/rows/.00000000000000-0000000000000000.part", "x");
  age(partial);
  age(foreign.parent_path());
  run("--only net/step_2");
  EXPECT_TRUE(mentions(reelmark("cache list").out, {"r2plus1d_18", "1x1x4f@32", "40 days", "0 min"}));

  const std::size_t files = files_under(here / "cache", "").size();
  const Json due = entries("prune --older-than 30d --dry-run");
  EXPECT_EQ(files_under(here / "cache", "").size(), files);
  EXPECT_EQ(
      std::ranges::count(due, "features", [](const Json& entry) { return to_plain_text(entry["kind"]); }), 1);
  EXPECT_EQ(entries("prune --older-than 6w").size(), 0);
  EXPECT_EQ(entries("prune --max-size 1k").size(), due.size());  // The rest is within the grace.
  EXPECT_FALSE(exists(partial));
  EXPECT_TRUE(exists(foreign));
  EXPECT_EQ(work_of(run()), (std::vector{videos, videos, videos}));

  fs::resize_file(files_under(here / "cache/features", ".h5").at(0), 10);
  EXPECT_EQ(reelmark("cache verify").code, 1);
  EXPECT_TRUE(mentions(reelmark("cache verify --repair").out, {"1 damaged and removed"}));
  EXPECT_EQ(reelmark("cache verify").code, 0);
  for (const char* wrong :
       {"prune", "prune --older-than 30", "list --dry-run", "lsit", "list --cache absent"})
    EXPECT_EQ(reelmark(std::string("cache ") + wrong).code, 2) << wrong;
}

}  // namespace
}  // namespace reelmark::test
