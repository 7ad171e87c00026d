#include "helpers/program.hpp"

#include <sys/wait.h>

#include <boost/algorithm/string/replace.hpp>

namespace reelmark::test {

std::string shell_word(const std::string& text) {
  return "'" + boost::replace_all_copy(text, "'", R"('\'')") + "'";
}

Finished shell(const Scratch& folder, const std::string& command) {
  const std::string line =
      fmt::format("cd {} && ({}) >.out 2>.log </dev/null", shell_word(folder.path()), command);
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {
      .code = WEXITSTATUS(status), .out = read_bytes(folder / ".out"), .log = read_bytes(folder / ".log")};
}

std::string launcher(int ranks) {
  if (ranks == 1) return "";
  return fmt::format("{} {} {}", shell_word(source_folder() / "tests/helpers/mpirun"),
                     shell_word(mpiexec_path()), ranks);
}

std::string Program::command(const std::string& arguments, int ranks) const {
  if (!keeps_rows) fs::remove_all(here / "cache/rows");
  return fmt::format("{} REELMARK_CACHE={} {} {} {}", without_gpus, shell_word(here / "cache"),
                     launcher(ranks), shell_word(program_path()), arguments);
}

Json Program::run(const std::string& arguments, int ranks) const {
  const Finished finished = reelmark("run job.toml " + arguments, ranks);
  if (finished.code != 0) throw std::runtime_error(fmt::format("exit {}:\n{}", finished.code, finished.log));
  return results();
}

void Program::write_job(const std::string& rest) const {
  here.write("job.toml", R"([models.tiny]
architecture = "r2plus1d_18"
weights = "random"
config.width = 8
frames = 4
stride = 1
clips = 2
resize = 32
crop = 32
[datasets.clips]
format = "csv"
annotations = "clips.csv"
)" + rest);
}

std::vector<int> work_of(const Json& results) {
  const Json& work = results["work"];
  return {work["videos_decoded"].get<int>(), work["features_computed"].get<int>(),
          work["features_reused"].get<int>()};
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace reelmark::test
