#include <sys/file.h>

#include <thread>

#include "app/sweep.hpp"
#include "core/net/mock_server.hpp"
#include "video/writer.hpp"

namespace reelmark::test {
namespace {

// Only ever on the cluster of tools/with-slurm, which the tests take in turns.
class Slurm : public OnASweep {
 protected:
  void SetUp() override {
    const std::optional<std::string> cluster = environment("REELMARK_TEST_SLURM");
    if (!cluster) GTEST_SKIP() << "needs the cluster of tools/with-slurm";
    ::setenv("SLURM_CONF", cluster->c_str(), 1);
    ::flock(turn_.emplace(*cluster).descriptor(), LOCK_EX);
    launch_with("srun --mpi=pmix --kill-on-bad-exit");
  }

  void launch_with(const std::string& launcher) const {
    here.write("site.sh", fmt::format(R"(sbatch_options=(--nodes=2 --ntasks=2)
launcher=({})
reelmark={}
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo CUDA_VISIBLE_DEVICES=
export REELMARK_CACHE=cache
)",
                                      launcher, shell_word(program_path())));
  }

  // A command for a fault, which acts only in the job's first run.
  static std::string once(const std::string& action) {
    return "mkdir once 2>/dev/null && " + action + " && sleep 3";
  }

  // Waits for all the jobs that `line` submits, and returns what Slurm says of the first, with its log.
  std::string submitted(const std::string& line, const Fault& fault = {}) const {
    const Finished finished =
        shell(here, fmt::format("ln -sfn {} slurm && {} REELMARK_SITE=$PWD/site.sh {}",
                                shell_word(source_folder() / "slurm"), fault.variables(), line));
    EXPECT_EQ(finished.code, 0) << finished.log;
    for (int tries = 0; tries < 1000 && !shell(here, "squeue --noheader").out.empty(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return shell(here, fmt::format("scontrol show job {0}; cat slurm-{0}*.out", lines_of(finished.out).at(0)))
        .out;
  }

  Json undisturbed() const { return run("--cache calm")["results"]; }

 private:
  std::optional<InputFile> turn_;
};

TEST_F(Slurm, ANightlySweepIsRequeuedAndThenTripsTheGateOnANewCheckpoint) {
  const Json expected = undisturbed();
  fs::remove_all(here / "runs");
  const std::string night = "slurm/submit nightly job.toml";
  // This signal is what Slurm sends before the time limit.
  const Fault warning{.action = once("scancel --batch --signal=USR1 $SLURM_JOB_ID"), .on = "video", .at = 70};
  EXPECT_TRUE(mentions(submitted(night, warning),
                       {"NumNodes=2", "stopped by a signal", "Restarts=1", "ExitCode=0:0", "0 regressions"}));
  expect_same_scores(results()["results"], expected);
  EXPECT_GT(results()["work"]["features_reused"], 0);
  EXPECT_EQ(results()["provenance"]["ranks"], 2);

  fs::remove(here / "ckpt/step_1.safetensors");
  checkpoint(3, 0);
  EXPECT_TRUE(mentions(submitted(night), {"Restarts=0", "ExitCode=3:0"}));
  EXPECT_EQ(results()["work"]["features_computed"], videos);
  EXPECT_EQ(results()["work"]["rows_evaluated"], rows_each);
  EXPECT_TRUE(mentions(read_text(here / "runs/job/gate.txt"), {"REGRESSION", "net/step_3"}));
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"net/step_1", "net/step_3"}));
}

TEST_F(Slurm, AServerIsStartedBesideTheJobAndGetsItsKey) {
  const MockServer server([&](const std::string& request) {
    if (!exists(here / "key")) return MockServer::reply(503);
    const bool is_allowed = request.starts_with("GET /health") ||
                            mentions(request, {"Bearer " + read_text(here / "key"), R"("org/name")"});
    return MockServer::reply(is_allowed ? 200 : 401, "", R"({"choices": [{"message": {"content": "B"}}]})");
  });
  write_video(here / "a.mp4", {.height = 16, .width = 16}, 2, 2,
              [](int, int, int) { return std::array{99.0, 99.0, 99.0}; });
  here.write("items.jsonl",
             R"({"item_id": "a", "video": "a.mp4", "question": "?", "options": ["x", "y"], "answer": "B"})");
  here.write(
      "job.toml",
      "datasets.d = {format = 'benchcheck', annotations = 'items.jsonl'}\nevaluations.e.task = 'benchcheck'");
  here.write("site.sh", read_text(here / "site.sh") +
                            R"(server=(sh -c 'printf %s "$VLLM_API_KEY" >new && mv new key && exec sleep 300')
server_host=127.0.0.1 server_port=)" +
                            server.url().substr(server.url().rfind(':') + 1));
  EXPECT_TRUE(mentions(submitted("SERVED_MODEL=org/name slurm/submit served job.toml"), {"ExitCode=0:0"}));
  EXPECT_EQ(results()["results"][0]["metrics"]["video"]["value"], 1);
}

TEST_F(Slurm, MpirunIsWarnedAndRequeuedToo) {
  const Json expected = undisturbed();
  launch_with(shell_word(mpiexec_path()) + " --bind-to none --map-by node");
  const Fault warning{.action = once("scancel --batch --signal=USR1 $SLURM_JOB_ID"), .on = "video", .at = 70};
  EXPECT_TRUE(
      mentions(submitted("sbatch --parsable -N2 -n2 slurm/run.sbatch job.toml --out elsewhere", warning),
               {"stopped by a signal", "Restarts=1", "ExitCode=0:0"}));
  expect_same_scores(read_json_object(here / "elsewhere/results.json")["results"], expected);
}

TEST_F(Slurm, APreemptedOrCrashedJobGoesOnAndACancelledOneDoesNot) {
  const Json expected = undisturbed();
  const std::vector<std::pair<std::string, Names>> cases = {
      {"scontrol requeue $SLURM_JOB_ID", {"Restarts=1", "JobState=COMPLETED"}},
      {"kill -KILL $PPID", {"Restarts=1", "JobState=COMPLETED"}},
      {"scancel $SLURM_JOB_ID", {"Restarts=0", "JobState=CANCELLED"}}};
  for (const auto& [action, told] : cases) {
    for (const char* folder : {"once", "cache"}) fs::remove_all(here / folder);
    EXPECT_TRUE(mentions(
        submitted("slurm/submit run job.toml", {.action = once(action), .on = "video", .at = 70}), told));
    expect_same_scores(results()["results"], expected);
  }
}

TEST_F(Slurm, TasksThatCannotFindEachOtherAreRefused) {
  for (const char* protocol : {"pmi2", "none"}) {
    const Finished finished =
        shell(here, fmt::format("srun -N2 -n2 --mpi={} env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self {}", protocol,
                                command("run job.toml")));
    EXPECT_EQ(finished.code, 2) << protocol;
    EXPECT_TRUE(mentions(finished.log, {"2 tasks that cannot find each other", "--mpi=pmix"}));
    EXPECT_FALSE(exists(here / "runs"));
  }
}

TEST_F(Slurm, AnArraySharesOutTheSweepAndItsPartsAreJoined) {
  checkpoint(3, 2);
  submitted("slurm/submit --nodes=1 --ntasks=1 --array=1-3:2 sweep job.toml");
  EXPECT_EQ(read_json_object(here / "runs/job/parts/1/results.json")["results"].size(), 2 * rows_each);
  EXPECT_EQ(read_json_object(here / "runs/job/parts/2/results.json")["results"].size(), rows_each);
  EXPECT_EQ(results()["work"]["rows_reused"], 3 * rows_each);
  EXPECT_EQ(results()["work"]["rows_evaluated"], 0);
}

}  // namespace
}  // namespace reelmark::test
