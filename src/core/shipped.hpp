#pragma once

#include <filesystem>

namespace reelmark {

// A data file or folder that comes with Reelmark, such as "jobs/recipes" or "templates". Throws if it is
// missing.
std::filesystem::path shipped_path(const std::filesystem::path& name);

}  // namespace reelmark
