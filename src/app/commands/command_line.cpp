#include <spdlog/spdlog.h>

#include <algorithm>
#include <iostream>

#include "app/commands/commands.hpp"
#include "app/invocation.hpp"
#include "app/stop_notice.hpp"
#include "core/faults.hpp"
#include "core/host.hpp"
#include "core/progress.hpp"
#include "dist/launcher.hpp"
#include "dist/rank_gpus.hpp"
#include "dist/watchdog.hpp"
#include "reelmark/app/command_line.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Reelmark evaluates video models, alone or under mpirun or srun.\n\nUsage: reelmark COMMAND "
      "[arguments]\n\n";
  for (const Command& command : commands) text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text +
         "\n'reelmark COMMAND --help' describes one, and 'reelmark --version' gives the version.\n"
         "Every command takes --quiet and --verbose.\n";
}

RunSummary dispatch(const Names& arguments, const Group& world) {
  const std::vector<Command> commands = {
      eval_command(),   run_command(),     extract_command(), check_command(), score_command(),
      report_command(), compare_command(), inspect_command(), cache_command(), keys_command()};
  if (arguments.empty()) fail<InputError>("no command was given\n\n{}", overview(commands));
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") return {.text = overview(commands)};
  if (name == "--version") return {.text = "reelmark " + reelmark_version() + '\n'};
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end())
    fail<InputError>("unknown command '{}'; {}", name, suggestion(name, names_of(commands)));
  return command->run({arguments.begin() + 1, arguments.end()}, world);
}

// Removes --quiet and --verbose, which any command takes, before or after its name.
Verbosity take_verbosity(Names& arguments) {
  const bool is_quiet = std::erase(arguments, "--quiet") > 0;
  const bool is_verbose = std::erase(arguments, "--verbose") > 0;
  if (is_quiet && is_verbose) throw InputError("give only one of --quiet and --verbose");
  if (is_quiet) return Verbosity::quiet;
  return is_verbose ? Verbosity::verbose : Verbosity::normal;
}

ExitCode exit_code_for(const std::exception& error) {
  const ExitCode code = exit_code_of(error);
  spdlog::error(
      "{}{}", error.what(),
      code == ExitCode::gpu_fault ? "; finished work is saved, and the same command resumes it" : "");
  return code;
}

ExitCode run_on_all_ranks(const Names& arguments, const Group& world) {
  const Periodic display(0.2, show_progress);
  std::optional<StopNotice> stop_notice;
  if (world.is_root()) stop_notice.emplace(world.size());
  try {
    RunSummary summary;
    world.together([&] {
      summary = dispatch(arguments, world);
      if (!world.is_root()) return;
      if (!summary.text.empty()) record_in_log("the output is:\n" + trimmed(summary.text));
      if (!(std::cout << summary.text << std::flush))
        fail("cannot write to the standard output: {}", std::generic_category().message(errno));
    });
    return static_cast<ExitCode>(world.broadcast_bytes({static_cast<char>(summary.code)})[0]);
  } catch (const Interrupted&) {
    if (stop_notice) stop_notice->give();
    return ExitCode::interrupted;
  } catch (const std::exception& error) {
    return exit_code_for(error);
  }
}

ExitCode run_program(const Names& words) {
  Names arguments(words.begin() + 1, words.end());
  set_verbosity(take_verbosity(arguments));
  note_invocation(words);
  const std::string command = arguments.empty() ? "" : arguments[0];
  const bool computes = command == "eval" || command == "run" || command == "extract";
  const bool runs_job = computes || command == "check";
  if (runs_job) catch_stop_signals();
  if (computes) catch_fatal_gpu_faults();
  std::optional<StartupWatchdog> watchdog;
  if (launched_ranks())
    watchdog.emplace(runs_job ? stuck_seconds_in({arguments.begin() + 1, arguments.end()})
                              : default_stuck_seconds);
  const MpiRuntime mpi;
  if (!runs_job) watchdog.reset();  // The other commands have no Watchdog to take over.
  start_logging(mpi.world().rank());
  std::error_code gone;
  spdlog::debug("Reelmark {} on {}, in {}: {}", reelmark_version(), host_name(),
                std::filesystem::current_path(gone).string(), invocation());
  const ExitCode code = run_on_all_ranks(arguments, mpi.world());
  spdlog::debug("exit code {}", static_cast<int>(code));
  flush_log();  // Before MPI ends, since a launcher kills the other ranks once one has failed.
  return code;
}

}  // namespace

int run_command_line(int count, char** arguments) {
  try {
    start_logging(0);
    return static_cast<int>(run_program({arguments, arguments + count}));
  } catch (const std::exception& error) {
    return static_cast<int>(exit_code_for(error));
  }
}

}  // namespace reelmark::app
