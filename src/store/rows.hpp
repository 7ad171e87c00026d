#pragma once

#include <filesystem>
#include <optional>

#include "reelmark/core/hash.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

// The scores of finished evaluations, kept in the cache.
namespace reelmark::store {

void store_row(const std::filesystem::path& cache, const Digest& key, const Json& scores);

// Empty if there is none, or it is damaged.
std::optional<Json> stored_row(const std::filesystem::path& cache, const Digest& key);

}  // namespace reelmark::store
