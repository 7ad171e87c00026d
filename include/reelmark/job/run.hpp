#pragma once

#include <filesystem>
#include <optional>

#include "reelmark/cluster/group.hpp"
#include "reelmark/support/text.hpp"

namespace reelmark {

struct RunOptions {
  std::filesystem::path job;
  Names models;     // NAME=WEIGHTS
  Names overrides;  // KEY=VALUE
  Names only;
  Names skip;
  std::filesystem::path out;
  std::filesystem::path cache;
  std::string device = "auto";
  std::optional<int> threads;
};

enum class ExitCode : std::uint8_t { done = 0, failed = 1, bad_input = 2 };

struct RunSummary {
  std::string text;  // For stdout; empty except on the root.
  ExitCode code = ExitCode::done;
};

// Both are collective.
RunSummary run_job(const RunOptions& options, const Group& world);
RunSummary extract_job(const RunOptions& options, const Group& world);

std::string reelmark_version();

}  // namespace reelmark
