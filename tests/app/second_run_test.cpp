#include "app/sweep.hpp"

namespace reelmark::test {
namespace {

// The sweep's job, with two evaluations that take no time.
class SecondRun : public OnASweep {
 protected:
  SecondRun() {
    const std::string job = read_text(here / "job.toml");
    here.write("job.toml", job.substr(0, job.find("[evaluations")) +
                               "[evaluations.far]\ntask = 'linear'\nweight_decay = 0.01\nstandardise = true\n"
                               "[evaluations.near]\ntask = 'knn'\nneighbours = 3\n");
  }

  Finished gate(const std::string& runs = "runs/job") const {
    return reelmark("compare " + runs + " --may-be-first --fail-on-regression");
  }

  // Each comparison's evaluation and models.
  Names compared(const std::string& arguments) const {
    const Finished finished = reelmark("compare --json " + arguments);
    if (finished.code != 0) return {finished.log};
    const Json report = Json::parse(finished.out);
    Names pairs;
    for (const Json& pair : report["comparisons"])
      pairs.push_back(fmt::format("{} {} {}", to_plain_text(pair["evaluation"]),
                                  to_plain_text(pair["base_model"]), to_plain_text(pair["new_model"])));
    return pairs;
  }

  std::vector<fs::path> kept() const {
    std::vector<fs::path> files = files_in(here / "runs/job", ".json");
    std::erase_if(files, [](const fs::path& file) { return !file.stem().string().starts_with("results-"); });
    return files;
  }
};

TEST_F(SecondRun, KeepsTheFirstRunsResultsForReportAndCompare) {
  const Json first =
      run("--skip net --model a=ckpt/step_1.safetensors --set models.a.frames=4 "
          "--set models.a.resize=32 --set models.a.crop=32 --set models.a.clips=1");
  run("--only net/step_2");
  ASSERT_EQ(kept().size(), 1);
  EXPECT_EQ(read_json_object(kept()[0]), first);
  const std::string report = reelmark("report runs/job --leaderboards --format csv").out;
  EXPECT_EQ(occurrences(report, ",a,"), 2);
  EXPECT_EQ(occurrences(report, ",net/step_2,"), 2);
  EXPECT_EQ(compared("runs/job --base-model a"), (Names{"far a net/step_2", "near a net/step_2"}));
  EXPECT_EQ(compared("runs/job --base-model net/step_2 --new-model a"),
            (Names{"far net/step_2 a", "near net/step_2 a"}));

  run();  // It repeats all that the last run had.
  EXPECT_EQ(kept().size(), 1);
  here.write("runs/job/results.json", "{\"format\": 1, \"resu");
  run();
  EXPECT_EQ(files_under(here / "runs/job", ".unreadable").size(), 1);
  EXPECT_EQ(reelmark("report runs/job").code, 0);
}

TEST_F(SecondRun, KeepsTheFirstRunsListOfUnsolvedVideos) {
  const std::string audit = "--only net/step_1 --only near --set evaluations.near.shortcuts=true";
  const fs::path file = here / "runs/job" / to_plain_text(run(audit)["results"][0]["shortcuts"]["list_file"]);
  const std::string list = read_text(file);
  checkpoint(1, 0);
  run(audit);
  EXPECT_EQ(read_text(file), list);
}

TEST_F(SecondRun, TheGateRemembersDeletedCheckpoints) {
  run();
  fs::remove_all(here / "ckpt");
  checkpoint(3, 0);
  run();
  const Finished finished = gate();
  EXPECT_EQ(finished.code, 3);
  EXPECT_TRUE(mentions(finished.out, {"net/step_2", "net/step_3", "REGRESSION"}));
  EXPECT_EQ(gate("runs/job --min-drop 0.5").code, 2);

  // The training is rolled back, and goes on from a sound checkpoint.
  fs::remove(here / "ckpt/step_3.safetensors");
  checkpoint(2, 1.01F);
  run();
  EXPECT_EQ(gate().code, 0);
  EXPECT_EQ(compared("runs/job"), (Names{"far net/step_1 net/step_2", "near net/step_1 net/step_2"}));
}

TEST_F(SecondRun, ANarrowedRunHidesNothingFromTheGate) {
  checkpoint(2, 0);
  run();
  for (const char* narrowing : {"--only net/step_1", "--only near", "--part 1/2"}) {
    run(narrowing);
    EXPECT_EQ(compared("runs/job").size(), 2) << narrowing;
    EXPECT_EQ(gate().code, 3) << narrowing;
  }
}

TEST_F(SecondRun, ARowThatThePreviousCheckpointLacksIsSetAgainstAnEarlierOne) {
  run("--only net/step_1");
  run("--only net/step_2 --only near");
  fs::remove_all(here / "ckpt");
  checkpoint(3, 0);
  run();
  EXPECT_EQ(compared("runs/job"), (Names{"far net/step_1 net/step_3", "near net/step_2 net/step_3"}));
}

TEST_F(SecondRun, TheGateDoesNotPassOnStaleResults) {
  run();
  EXPECT_EQ(gate().code, 0);
  checkpoint(3, 0);
  for (const char* action : {"kill", "warn"}) {
    shell(here, Fault{.action = action, .on = "video"}.variables() + command("run job.toml"));
    const Finished finished = gate();
    EXPECT_EQ(finished.code, 1) << action;
    EXPECT_TRUE(mentions(finished.out, {"STALE", "runs/job has written no results"}));
  }
  EXPECT_EQ(reelmark("extract job.toml --only net/step_1").code, 0);
  EXPECT_EQ(gate().code, 1);
  run();
  EXPECT_EQ(gate().code, 3);
  EXPECT_EQ(reelmark("run job.toml --set evaluations.near.neighbors=3").code, 2);
  EXPECT_EQ(gate().code, 1);
}

TEST_F(SecondRun, APartThatWroteNothingKeepsTheGateFromPassing) {
  checkpoint(3, 0);
  for (const char* part : {"1", "2"})
    EXPECT_EQ(reelmark(fmt::format("run job.toml --part {0}/3 --out parts/{0}", part)).code, 0);
  shell(here, Fault{.action = "kill", .on = "video"}.variables() +
                  command("run job.toml --part 3/3 --out parts/3"));
  const Finished finished = gate("parts");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.out, {"parts/3 has written no results"}));
}

}  // namespace
}  // namespace reelmark::test
