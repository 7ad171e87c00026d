#pragma once

#include <filesystem>
#include <optional>

#include "reelmark/core/gpu_fault.hpp"
#include "reelmark/core/text.hpp"
#include "reelmark/dist/group.hpp"

namespace reelmark::app {

struct RunOptions {
  std::filesystem::path job;
  Names models;     // NAME=WEIGHTS
  Names overrides;  // KEY=VALUE
  Names only;
  Names skip;
  std::filesystem::path out;
  std::filesystem::path cache;
  std::string device = "auto";
  std::string decoder = "auto";
  std::optional<int> threads;
  std::size_t part = 0;  // The run takes every `parts`-th checkpoint of a glob, starting with this one.
  std::size_t parts = 1;

  // For extract_job().
  bool with_tokens = false;
  bool as_npy = false;
  std::optional<double> window_step;  // If set, a window slides over each whole video by these seconds.
};

enum class ExitCode : std::uint8_t {
  done = 0,
  failed = 1,
  bad_input = 2,
  regression = 3,
  interrupted = 75,
  gpu_fault = gpu_fault_exit_code
};

ExitCode exit_code_of(const std::exception& error);

struct RunSummary {
  std::string text;  // For stdout; empty except on the root.
  ExitCode code = ExitCode::done;
};

constexpr double default_stuck_seconds = 600;
// How long a rank may be stuck before the job ends. This reads the job file.
double stuck_seconds_of(const RunOptions& options);

// Both are collective. They throw Interrupted once a signal has asked for a stop, and GpuFault if a GPU
// fails.
RunSummary run_job(const RunOptions& options, const Group& world);
RunSummary extract_job(const RunOptions& options, const Group& world);

std::string reelmark_version();

}  // namespace reelmark::app
