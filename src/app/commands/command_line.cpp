#include <spdlog/spdlog.h>

#include <algorithm>
#include <iostream>

#include "app/commands/commands.hpp"
#include "core/faults.hpp"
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
  return text + "\n'reelmark COMMAND --help' describes one, and 'reelmark --version' gives the version.\n";
}

RunSummary dispatch(const Names& arguments, const Group& world) {
  const std::vector<Command> commands = {run_command(),     extract_command(), check_command(),
                                         score_command(),   report_command(),  compare_command(),
                                         inspect_command(), cache_command(),   keys_command()};
  if (arguments.empty()) fail<InputError>("no command was given\n\n{}", overview(commands));
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") return {.text = overview(commands)};
  if (name == "--version") return {.text = "reelmark " + reelmark_version() + '\n'};
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end())
    fail<InputError>("unknown command '{}'; {}", name, suggestion(name, names_of(commands)));
  return command->run({arguments.begin() + 1, arguments.end()}, world);
}

ExitCode exit_code_for(const std::exception& error) {
  const ExitCode code = exit_code_of(error);
  spdlog::log(code == ExitCode::interrupted ? spdlog::level::warn : spdlog::level::err, "{}{}", error.what(),
              code == ExitCode::gpu_fault ? "; finished work is saved, and the same command resumes it" : "");
  return code;
}

ExitCode run_on_all_ranks(const Names& arguments, const Group& world) {
  start_logging(world.rank());
  try {
    RunSummary summary;
    world.together([&] {
      summary = dispatch(arguments, world);
      if (world.is_root() && !(std::cout << summary.text << std::flush))
        fail("cannot write to the standard output: {}", std::generic_category().message(errno));
    });
    return static_cast<ExitCode>(world.broadcast_bytes({static_cast<char>(summary.code)})[0]);
  } catch (const std::exception& error) {
    return exit_code_for(error);
  }
}

ExitCode run_program(const Names& arguments) {
  const std::string command = arguments.empty() ? "" : arguments[0];
  const bool computes = command == "run" || command == "extract";
  if (computes) {
    catch_stop_signals();
    catch_fatal_gpu_faults();
  }
  std::optional<StartupWatchdog> watchdog;
  const bool runs_job = computes || command == "check";
  if (launched_ranks())
    watchdog.emplace(runs_job ? stuck_seconds_in({arguments.begin() + 1, arguments.end()})
                              : default_stuck_seconds);
  const MpiRuntime mpi;
  if (!runs_job) watchdog.reset();  // The other commands have no Watchdog to take over.
  return run_on_all_ranks(arguments, mpi.world());
}

}  // namespace

int run_command_line(int count, char** arguments) {
  try {
    start_logging(0);
    return static_cast<int>(run_program({arguments + 1, arguments + count}));
  } catch (const std::exception& error) {
    return static_cast<int>(exit_code_for(error));
  }
}

}  // namespace reelmark::app
