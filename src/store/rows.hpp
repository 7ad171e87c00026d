#pragma once

#include <filesystem>
#include <optional>

#include "core/layers.hpp"
#include "core/hash.hpp"
#include "core/json.hpp"

// The scores of finished evaluations, kept in the cache.
namespace reelmark::store {

void store_row(const std::filesystem::path& cache, const Digest& key, const Json& scores);

// Empty if there is none, or it is damaged.
std::optional<Json> stored_row(const std::filesystem::path& cache, const Digest& key);

}  // namespace reelmark::store
