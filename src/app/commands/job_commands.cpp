#include "app/check.hpp"
#include "app/commands/job_arguments.hpp"
#include "app/job_file.hpp"
#include "reelmark/core/error.hpp"
#include "report/check_text.hpp"

namespace reelmark::app {
namespace {

namespace po = boost::program_options;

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

constexpr const char* extract_usage = R"(Usage: reelmark extract JOB.toml [options]

Computes the features that the cache lacks, and exports each dataset's as
OUT/features/<model>/<dataset>.h5, or <dataset>.<view>.h5 for a named view. It prints the paths.
A job with evaluations exports what they use. One without exports every model on every
dataset, in each of its [views], or in the model's own view if it has none.

Examples:
  reelmark extract job.toml --model dino=hf:facebook/dinov2-small --set models.dino.steps=true
  reelmark extract job.toml --tokens
  reelmark extract job.toml --npy --window-step 0.5
)";

constexpr const char* check_usage = R"(Usage: reelmark check JOB.toml [options]

Lists all that is wrong with a job in one pass: its keys, weights and lists, every missing or
undecodable video, and leaks between training and test. It then prints the plan, what is cached,
and the compute and disk that are needed. It decodes each video once, and remembers the good ones.
It takes the arguments of run, and needs no GPU, even with --device cuda.

Example:
  reelmark check jobs/severe.toml --model mine=checkpoint.pth --device cuda

Exit codes: 0 the job can run; 2 it has errors.
)";

JobArguments parse_job_arguments(const Names& arguments, const std::string& usage,
                                 const po::options_description& own) {
  JobArguments parsed = parse_job_flags(arguments, usage, own, "job file", 1);
  if (parsed.help) return parsed;
  parsed.run.job = find_job(parsed.operands[0]);
  if (parsed.run.out.empty()) parsed.run.out = "runs" / parsed.run.job.stem();
  return parsed;
}

RunSummary run_with_job(const Names& arguments, const std::string& usage, const Group& world,
                        const std::function<RunSummary(const RunOptions&, const Group&)>& action,
                        const po::options_description& own = {}) {
  const JobArguments parsed = parse_job_arguments(arguments, usage, own);
  return parsed.help ? RunSummary{.text = *parsed.help} : action(parsed.run, world);
}

RunSummary check(const Names& arguments, const Group& world) {
  bool as_json = false;
  po::options_description own;
  own.add_options()("json", po::bool_switch(&as_json), "Print one JSON object");
  const auto action = [&](const RunOptions& options, const Group& group) -> RunSummary {
    const Json report = check_job(options, group);
    if (!group.is_root()) return {};
    return {.text = as_json ? to_text(report, 2) + '\n' : check_text(report),
            .code = report["ok"] == true ? ExitCode::done : ExitCode::bad_input};
  };
  return run_with_job(arguments, check_usage, world, action, own);
}

po::options_description extract_options(RunOptions& into) {
  po::options_description own;
  auto add = own.add_options();
  add("tokens", po::bool_switch(&into.with_tokens), "Also write every token, in 16 bits");
  add("npy", po::bool_switch(&into.as_npy), "Write a .npy file for each video, in place of HDF5");
  add("window-step",
      po::value<double>()->value_name("SECONDS")->notifier([&](double step) { into.window_step = step; }),
      "Slide a window over each whole video, and write (steps, channels) as ActionFormer reads them");
  return own;
}

RunSummary extract(const Names& arguments, const Group& world) {
  RunOptions own;
  const auto action = [&](RunOptions options, const Group& group) {
    if (own.window_step && std::clamp(*own.window_step, 0.01, 60.0) != *own.window_step)
      fail<InputError>("--window-step {}: expected 0.01 to 60 seconds", *own.window_step);
    if (own.window_step && own.with_tokens) throw InputError("give only one of --tokens and --window-step");
    options.with_tokens = own.with_tokens;
    options.as_npy = own.as_npy;
    options.window_step = own.window_step;
    return extract_job(options, group);
  };
  return run_with_job(arguments, extract_usage, world, action, extract_options(own));
}

}  // namespace

double stuck_seconds_in(const Names& arguments) {
  RunOptions unused;
  po::options_description switches = extract_options(unused);
  switches.add_options()("json", "");
  try {
    return stuck_seconds_of(parse_job_arguments(arguments, "", switches).run);
  } catch (const std::runtime_error&) {
    return default_stuck_seconds;  // The command reports the mistake, once the ranks have met.
  }
}

Command run_command() {
  return {.name = "run",
          .summary = "Evaluate a job's models on its datasets",
          .run = [](const Names& arguments, const Group& world) {
            return run_with_job(arguments, run_usage, world, run_job);
          }};
}

Command extract_command() {
  return {.name = "extract", .summary = "Export features as HDF5 or .npy files", .run = extract};
}

Command check_command() {
  return {.name = "check", .summary = "Find a job's problems, and what it will cost", .run = check};
}

}  // namespace reelmark::app
