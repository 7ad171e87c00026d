#pragma once

#include "helpers/files.hpp"

namespace reelmark::test {

struct Finished {
  int code = 0;
  std::string out;
  std::string log;
};

std::string shell_word(const std::string& text);

// Runs a shell command in `folder`.
Finished shell(const Scratch& folder, const std::string& command);

// To stand before a program. One rank runs without a launcher.
std::string launcher(int ranks);

// To stand before a command, which then sees no GPU and has been given none, even within a Slurm job.
constexpr const char* without_gpus =
    "env -u SLURM_JOB_GPUS -u SLURM_STEP_GPUS -u SLURM_GPUS_ON_NODE CUDA_VISIBLE_DEVICES=";

// The built program, run in a scratch folder as a user would run it, on the CPU. gpu_jobs/ runs it on GPUs.
class Program : public ::testing::Test {
 protected:
  std::string command(const std::string& arguments, int ranks = 1) const;
  Finished reelmark(const std::string& arguments, int ranks = 1) const {
    return shell(here, command(arguments, ranks));
  }

  // Runs job.toml, which must succeed, and returns its results.json.
  Json run(const std::string& arguments = "", int ranks = 1) const;
  Json results() const { return read_json_object(here / "runs/job/results.json"); }
  Json outcomes(const Json& row) const {
    return read_json_object(here / "runs/job" / row["outcomes"].get<std::string>());
  }

  // Writes job.toml: the model `tiny` and the dataset `clips`, of clips.csv, followed by `rest`.
  void write_job(const std::string& rest) const;

  Scratch here;
  bool keeps_rows = false;  // Otherwise each run evaluates afresh, from the cached features.
};

// Videos decoded, features computed and features reused.
std::vector<int> work_of(const Json& results);

std::size_t occurrences(const std::string& text, const std::string& part);

}  // namespace reelmark::test
