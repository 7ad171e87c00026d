#pragma once

#include <filesystem>

#include "reelmark/core/layers.hpp"

namespace reelmark::app {

// The file of that name if there is one, and otherwise the shipped job: "severe", "severe.toml" or
// "jobs/severe.toml". Throws InputError for a bare name that is neither.
std::filesystem::path find_job(const std::filesystem::path& name);

}  // namespace reelmark::app
