#pragma once

#include "store/gc.hpp"

// The objects that docs/concepts.md describes. Each throws InputError if there is no such folder.
namespace reelmark::app {

Json list_cache(const std::filesystem::path& cache);
Json verify_cache(const std::filesystem::path& cache, bool repair);
Json prune_cache(const std::filesystem::path& cache, const Pruning& rules, bool dry_run);

}  // namespace reelmark::app
