#pragma once

#include <filesystem>

#include "core/layers.hpp"
#include "core/json.hpp"

namespace reelmark::store {

// How far two feature files differ, on the ids that both have, and where their recipes do. docs/comparing.md
// describes the object. Throws InputError.
Json compare_feature_files(const std::filesystem::path& base, const std::filesystem::path& fresh);

}  // namespace reelmark::store
