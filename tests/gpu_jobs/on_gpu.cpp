#include "gpu_jobs/on_gpu.hpp"

#include <set>

namespace reelmark::test {

Finished run_on_gpus(const Scratch& here, const GpuRun& run) {
  const std::string program = program_path().string() + (gpus_are_simulated() ? "-simulated" : "");
  // The tests may have fewer cores than threads, and OpenMP's idle ones would spin on them.
  Finished finished = shell(
      here,
      fmt::format(
          "{0} OMP_WAIT_POLICY=passive REELMARK_SIMULATED_GPUS={1} REELMARK_SIMULATED_REPORT={2} {3} {4} {5} "
          "run job.toml --out {2} --cache {2}/cache --device {6} --threads {7} {8}",
          gpus_are_simulated() ? without_gpus : "env", run.gpus, run.name, run.variables, launcher(run.ranks),
          shell_word(program), run.device, run.threads, run.flags));
  EXPECT_EQ(occurrences(finished.log, "simulated GPU: "), 0) << finished.log;
  return finished;
}

Json results_on_gpus(const Scratch& here, const GpuRun& run) {
  const Finished finished = run_on_gpus(here, run);
  if (finished.code != 0)
    throw std::runtime_error(fmt::format("{}: exit {}:\n{}", run.name, finished.code, finished.log));
  return read_json_object(here / run.name / "results.json");
}

Json simulator_report(const Scratch& here, const std::string& name, int rank) {
  return read_json_object(here / fmt::format("{}.{}.json", name, rank));
}

std::string in_fp32(const Json& rows) {
  std::set<std::string> flags;
  for (const Json& row : rows) {
    if (row.contains("precision"))
      flags.insert(fmt::format("--set models.{}.precision=fp32", to_plain_text(row["model"])));
    if (row["chosen"].contains("precision"))
      flags.insert(fmt::format("--set evaluations.{}.precision=fp32", to_plain_text(row["evaluation"])));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

std::string fixture_model(const std::string& name, const std::string& weights, const std::string& keys) {
  return fmt::format(
      "[models.{}]\nweights = '{}'\nframes = 4\nstride = 1\nclips = 1\nresize = 24\ncrop = 24\n{}\n", name,
      fixture(weights).string(), keys);
}

bool has_real_gpu() {
  const Scratch here;
  here.write("job.toml", "");
  return !mentions(run_on_gpus(here, {}).log, {"cannot use a GPU"});
}

}  // namespace reelmark::test
