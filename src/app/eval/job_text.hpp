#pragma once

#include "core/files.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/setting.hpp"

// The job file that `reelmark eval` writes.
namespace reelmark::app {

// An absolute path, so that the job works wherever it is copied to.
std::string whole_path(const fs::path& path);
// The name of a model or a dataset, which needs no quotes in a shell.
std::string plain_name(const std::string& text);

// The job as TOML, after the `comments`.
std::string job_text(const Json& job, const Names& comments = {});

// The job with each KEY=VALUE in it, and with the paths among those made absolute.
Json with_overrides(const Json& job, const Names& overrides);

// Writes job.toml in the folder, or job-2.toml and so on if someone has edited that. Returns the path.
fs::path save_job(const fs::path& folder, const std::string& text);

}  // namespace reelmark::app
