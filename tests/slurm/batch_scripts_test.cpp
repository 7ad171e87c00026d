#include "helpers/program.hpp"

namespace reelmark::test {
namespace {

// Runs the scripts without a cluster. Slurm's commands and the program are stand-ins.
class BatchScripts : public Program {
 protected:
  Finished batch(const std::string& script, const std::string& variables, const std::string& program) const {
    here.write("program.sh", program);
    here.write("site.sh", R"(launcher=(env) reelmark=./program.sh
squeue() { echo 7 RUNNING; }
scontrol() { echo "scontrol $*"; }
)");
    return shell(here, fmt::format("chmod +x program.sh; env SLURM_JOB_ID=7 REELMARK_SITE=site.sh "
                                   "REELMARK_SLURM={0} {1} bash {0}/{2} job.toml --cache saved",
                                   shell_word(source_folder() / "slurm"), variables, script));
  }
};

TEST_F(BatchScripts, AJobThatSavesNothingBetweenTwoTimeLimitsEnds) {
  const auto until = [&](const std::string& signal, const std::string& work) {
    return batch("run.sbatch", "",
                 fmt::format("trap 'exit 75' USR1; mkdir -p saved/trained/a saved/running; {}\n"
                             "touch saved/running/$$; kill -{} $PPID; while sleep 0.1; do :; done",
                             work, signal));
  };
  const std::string state = " >saved/trained/a/state.safetensors";
  for (const std::string& work :
       Names{"true", "touch saved/1.h5", "echo step 1" + state, "echo step 2" + state})
    EXPECT_TRUE(mentions(until("USR1", work).out, {"scontrol requeue 7"})) << work;
  EXPECT_TRUE(mentions(until("TERM", "true").out, {"scontrol requeue 7"}));

  const Finished stalled = until("USR1", "touch saved/1.h5; echo step 2" + state);
  EXPECT_EQ(stalled.code, 1);
  EXPECT_EQ(stalled.out, "");
  EXPECT_TRUE(mentions(stalled.log, {"saved nothing", "--time"}));
}

TEST_F(BatchScripts, AnArrayHasAsManyPartsAsTasks) {
  const auto task = [&](int index, int count, int last) {
    return batch(
        "sweep.sbatch",
        fmt::format(
            "SLURM_ARRAY_TASK_ID={} SLURM_ARRAY_TASK_COUNT={} SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX={}",
            index, count, last),
        R"(echo "$@")");
  };
  for (const auto& [index, part] : {std::pair{1, "--part 1/5"}, {3, "--part 2/5"}, {9, "--part 5/5"}})
    EXPECT_TRUE(mentions(task(index, 5, 9).out, {part}));
  EXPECT_TRUE(mentions(task(1, 1, 1).out, {"--part 1/1"}));
  const Finished uneven = task(2, 3, 5);
  EXPECT_EQ(uneven.code, 2);
  EXPECT_TRUE(mentions(uneven.log, {"--array=1-3"}));
}

TEST_F(BatchScripts, ANightlyJobClearsOnlyItsOwnWorkingFiles) {
  const auto aged = [&](const std::string& name) {
    fs::path file = here.write("runs/job/" + name, "");
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::days(40));
    return file;
  };
  const std::array files = {aged(".crashes-3"), aged(".progress-3"), aged("results-2020-01-01_1.json")};
  // The gate's verdict counts even if pruning fails.
  const Finished night = batch("nightly.sbatch", "",
                               R"(echo "$@"; case $1 in run) sleep 0.1; touch runs/job/results.json ;;
cache) exit 1 ;; compare) exit 3 ;; esac)");
  EXPECT_EQ(night.code, 3);
  EXPECT_TRUE(mentions(night.out, {"cache prune --cache saved --dropped-from runs/job --older-than 7d"}));
  EXPECT_FALSE(exists(files[0]) || exists(files[1]));
  EXPECT_TRUE(exists(files[2]));
}

}  // namespace
}  // namespace reelmark::test
