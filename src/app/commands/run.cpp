#include "app/commands/commands.hpp"

namespace reelmark::app {
namespace {

constexpr const char* run_usage = R"(Usage: reelmark run JOB.toml [options]

Computes the features that the cache lacks, runs the job's evaluations and prints the table.
results.json, results.csv, report.html and outcomes/ go to the output folder. JOB is a file or the
name of a shipped job. The arguments are the same alone, under mpirun and under srun.

Examples:
  reelmark run demo
  reelmark run job.toml --model dino=hf:facebook/dinov2-small --only five_way
  mpirun -n 4 --bind-to none reelmark run job.toml --set evaluations.five_way.shots=5

Exit codes: 0 done; 1 something failed, and what finished is written; 2 bad input;
75 stopped by SIGUSR1, SIGTERM or SIGINT; 76 a GPU failed. After those two the same command resumes.
)";

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Evaluate a job's models on its datasets",
          .run = [](const Names& arguments, const Group& world) {
            return run_with_job(arguments, run_usage, world, run_job);
          }};
}

}  // namespace reelmark::app
