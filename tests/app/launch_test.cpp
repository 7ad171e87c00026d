#include "app/disturbed.hpp"

namespace reelmark::test {
namespace {

class Launch : public Disturbed {
 protected:
  // Two ranks of a script, of which the first runs the job and the second waits for it.
  Finished from_a_script(const std::string& variables, const std::string& flags = "") const {
    here.write("train.sh",
               fmt::format(R"(if [ "$PMIX_RANK" = 0 ]; then
  env -u LD_PRELOAD {}; code=$?; touch finished; exit $code
fi
until [ -e finished ]; do LD_PRELOAD= sleep 0.1; done
)",
                           command("run job.toml --only episodes --set stuck_seconds=1 " + flags)));
    fs::remove(here / "finished");
    return shell(here, fmt::format("timeout 100 {} env {} sh train.sh", launcher(2), variables));
  }
};

TEST_F(Launch, AChildOfARankRunsAlone) {
  // A training script has MPI or its framework loaded, which a shell that only starts the program has not.
  const fs::path mpi = fs::path(mpiexec_path()).parent_path() / "../lib/libmpi.so";
  if (!exists(mpi)) GTEST_SKIP() << "needs libmpi.so beside mpiexec";
  for (const std::string& variables : {"LD_PRELOAD=" + shell_word(mpi), std::string("REELMARK_MPI=0")}) {
    const Finished finished = from_a_script(variables, "--set stuck_seconds=60");
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_EQ(results()["provenance"]["ranks"], 1);
  }
  const Finished wrapped =
      shell(here, fmt::format("{} sh -c {}", launcher(2),
                              shell_word(command("run job.toml --only episodes") + "; exit $?")));
  ASSERT_EQ(wrapped.code, 0) << wrapped.log;
  EXPECT_EQ(results()["provenance"]["ranks"], 2);
}

TEST_F(Launch, RanksThatNeverJoinEndTheJob) {
  const Finished finished = from_a_script("");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"have not met", "REELMARK_MPI=0"}));
}

TEST_F(Launch, ARankThatFreezesAtItsFirstCollectiveEndsTheJob) {
  const Fault fault{"stop", "collective", 1, 1};
  const Finished finished =
      shell(here, "timeout 100 " + fault.variables() + command("run job.toml --set stuck_seconds=1", 2));
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"injecting", "have not met for stuck_seconds = 1"}));
}

}  // namespace
}  // namespace reelmark::test
