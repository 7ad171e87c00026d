#pragma once

#include <filesystem>
#include <set>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/options.hpp"

namespace reelmark::app {

// The keys at the top of a job.
struct JobOptions {
  explicit JobOptions(const Options& options);

  std::uint64_t seed = 0;
  double max_failed = 0;
  double shard_seconds = 0;
  double stuck_seconds = 0;
  int ranks_per_training = 0;
  bool pictures = true;
  std::optional<Setting> compare_with;
};

Schema job_schema();
// Reads `seed`, of a job or of an evaluation.
std::uint64_t read_seed(const Options& options, std::uint64_t fallback);

// The file of that name if there is one, and otherwise the shipped job: "severe", "severe.toml" or
// "jobs/severe.toml". Throws InputError for a bare name that is neither.
std::filesystem::path find_job(const std::filesystem::path& name);

// The job file with its includes merged, then `models` (NAME=WEIGHTS) and `overrides` (KEY=VALUE).
Setting load_job(const std::filesystem::path& file, const Names& models, const Names& overrides);

void apply_overrides(Setting& settings, const Names& overrides);

// The entries of [models], [views], [datasets] or [evaluations].
const std::vector<Setting>& section(const Setting& job, std::string_view name);

// Turns each `boxes.if_present = FILE` into `boxes = FILE`, and returns the keys of those datasets and
// evaluations.
std::set<std::string> unwrap_optional_boxes(Setting& job);

// A copy of `table` for each combination of its lists' values, with the first list changing slowest.
// The keys in `whole` take their lists as they are.
std::vector<Setting> expand_sweep(const Setting& table, const Names& whole);

}  // namespace reelmark::app
