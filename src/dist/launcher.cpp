#include "dist/launcher.hpp"

#include <unistd.h>
#include <filesystem>

#include <algorithm>
#include <fstream>
#include <set>

#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::dist {
namespace {

// Empty where the file cannot be read, as for another user's process.
Names process_file(pid_t process, std::string_view name, char separator) {
  std::ifstream stream(fmt::format("/proc/{}/{}", process, name));
  Names entries;
  for (std::string entry; std::getline(stream, entry, separator);) entries.push_back(entry);
  return entries;
}

pid_t parent_of(pid_t process) {
  for (const std::string& line : process_file(process, "status", '\n')) {
    if (line.starts_with("PPid:")) return parse_number<pid_t>(trimmed(line.substr(5))).value_or(0);
  }
  return 0;
}

// The variables that say which rank of which launch a process belongs to.
std::set<std::string> rank_variables(pid_t process) {
  std::set<std::string> found;
  for (const std::string& variable : process_file(process, "environ", '\0')) {
    for (const char* name : {"OMPI_COMM_WORLD_RANK=", "PMIX_NAMESPACE=", "PMIX_RANK=", "PMI_RANK=",
                             "SLURM_STEP_ID=", "SLURM_PROCID="}) {
      if (variable.starts_with(name)) found.insert(variable);
    }
  }
  return found;
}

bool has_loaded_mpi_or_a_framework(pid_t process) {
  constexpr std::array libraries = {"/libmpi", "/libtorch", "/libnccl", "/jaxlib/", "/libtensorflow"};
  return std::ranges::any_of(process_file(process, "maps", '\n'), [&](const std::string& mapping) {
    return std::ranges::any_of(libraries,
                               [&](const char* name) { return mapping.find(name) != std::string::npos; });
  });
}

// Shells, container runtimes and profilers may stand between a launcher and its rank. They are told from a
// rank because they load neither MPI nor a framework.
bool is_child_of_a_rank() {
  const std::set<std::string> own = rank_variables(::getpid());
  for (pid_t process = ::getppid(); !own.empty() && rank_variables(process) == own;
       process = parent_of(process)) {
    if (has_loaded_mpi_or_a_framework(process)) return true;
  }
  return false;
}

std::optional<int> count_launched_ranks() {
  const std::optional<std::string> wanted = environment("REELMARK_MPI");
  if (wanted && wanted != "0" && wanted != "1")
    fail<InputError>("REELMARK_MPI is '{}'; expected 0 or 1", *wanted);
  if (wanted ? wanted == "0" : is_child_of_a_rank()) return std::nullopt;

  // Under mpirun, Slurm counts mpirun's daemons and not the ranks, so its variable is tried last.
  const std::string count =
      environment("OMPI_COMM_WORLD_SIZE")
          .value_or(environment("PMI_SIZE").value_or(environment("SLURM_STEP_NUM_TASKS").value_or("1")));
  const int ranks = parse_number<int>(count).value_or(1);
  if (environment("OMPI_COMM_WORLD_SIZE") || environment("PMIX_RANK") || environment("PMI_RANK"))
    return ranks;
  if (ranks > 1) reject_unconnected_ranks(ranks);
  return std::nullopt;
}

// mpirun replaces itself with the prterun of its installation, and keeps its arguments.
std::optional<Names> mpirun_command() {
  for (pid_t process = ::getppid(); process > 1; process = parent_of(process)) {
    Names command = process_file(process, "cmdline", '\0');
    if (command.empty() || std::filesystem::path(command[0]).filename() != "prterun") continue;
    // Its whole path, since the user's PATH may have another MPI's.
    std::error_code hidden;
    const std::filesystem::path prterun =
        std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), hidden);
    const std::filesystem::path mpirun = prterun.parent_path().parent_path() / "bin/mpirun";
    command[0] = !hidden && exists(mpirun, hidden) ? mpirun.string() : "mpirun";
    return command;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> launched_ranks() {
  static const std::optional<int> ranks = count_launched_ranks();  // It reads /proc for each ancestor.
  return ranks;
}

bool is_under_mpirun() { return launched_ranks() && environment("OMPI_COMM_WORLD_SIZE"); }

Names with_launcher(const Names& command) {
  if (!launched_ranks()) return command;
  if (const std::optional<Names> typed = is_under_mpirun() ? mpirun_command() : std::nullopt) return *typed;
  Names words = is_under_mpirun() ? Names{"mpirun", "--bind-to", "none"} : Names{"srun", "--mpi=pmix"};
  words.insert(words.end(), {"-n", std::to_string(*launched_ranks())});
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

void reject_unconnected_ranks(int ranks) {
  fail<InputError>(
      "the launcher started {} tasks that cannot find each other; use srun --mpi=pmix, or the mpirun of the "
      "MPI that Reelmark was built with",
      ranks);
}

}  // namespace reelmark::dist
