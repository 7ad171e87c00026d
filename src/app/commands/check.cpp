#include "app/check.hpp"

#include "app/commands/commands.hpp"
#include "report/check_text.hpp"

namespace reelmark::app {
namespace {

constexpr const char* check_usage = R"(Usage: reelmark check JOB.toml [options]

Lists all that is wrong with a job in one pass: its keys, weights and lists, every missing or
undecodable video, and leaks between training and test. It then prints the plan, what is cached,
and the compute and disk that are needed. It decodes each video once, and remembers the sound ones.
It takes the arguments of run, and needs no GPU, even with --device cuda.

Example:
  reelmark check jobs/severe.toml --model mine=checkpoint.pth --device cuda

Exit codes: 0 the job can run; 2 it has errors.
)";

RunSummary check(const Names& arguments, const Group& world) {
  bool as_json = false;
  boost::program_options::options_description own;
  own.add_options()("json", boost::program_options::bool_switch(&as_json), "Print one JSON object");
  const auto action = [&](const RunOptions& options, const Group& group) -> RunSummary {
    const Json report = check_job(options, group);
    if (!group.is_root()) return {};
    return {.text = as_json ? to_text(report, 2) + '\n' : check_text(report),
            .code = report["ok"] == true ? ExitCode::done : ExitCode::bad_input};
  };
  return run_with_job(arguments, check_usage, world, action, own);
}

}  // namespace

Command check_command() {
  return {.name = "check", .summary = "Find a job's problems, and what it will cost", .run = check};
}

}  // namespace reelmark::app
