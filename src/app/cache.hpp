#pragma once

#include "store/gc.hpp"

// These give what `reelmark cache --json` prints. Each throws InputError if there is no such folder.
namespace reelmark::app {

Json list_cache(const std::filesystem::path& cache);
Json verify_cache(const std::filesystem::path& cache, bool repair);
Json prune_cache(const std::filesystem::path& cache, const Pruning& rules, bool dry_run);

}  // namespace reelmark::app
