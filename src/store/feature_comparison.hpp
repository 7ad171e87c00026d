#pragma once

#include <filesystem>

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::store {

// How far two feature files differ, on the ids that both have, and where their recipes do. docs/results.md
// describes the object. Throws InputError.
Json compare_feature_files(const std::filesystem::path& base, const std::filesystem::path& fresh);

}  // namespace reelmark::store
