#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/json.hpp"

// Looking after a cache, which jobs may be using meanwhile.
namespace reelmark {

// What is kept or removed as a whole: a recipe's folder, or a file that stands alone.
struct CacheEntry {
  std::string kind;
  std::filesystem::path path;
  std::vector<std::filesystem::path> files;  // Without those that are being written.
  std::uintmax_t bytes = 0;
  double idle_seconds = 0;

  Json recipe() const;  // Null if it has none.
};

// The longest unused come first. Only names that Reelmark gives count, so a wrong folder has no entries.
std::vector<CacheEntry> cache_entries(const std::filesystem::path& cache);

void mark_used(const std::filesystem::path& path);

struct Pruning {
  std::optional<double> older_than;  // In seconds.
  std::optional<double> max_bytes;
  double grace = 3600;         // What was used within so many seconds stays.
  bool takes_replies = false;  // They were paid for, so otherwise they stay.
};

std::vector<CacheEntry> entries_to_prune(const std::vector<CacheEntry>& entries, const Pruning& rules);
void remove_entry(const CacheEntry& entry);
// The partial files and empty folders that are too old to be a live job's. Returns their bytes.
std::uintmax_t remove_leftovers(const std::filesystem::path& cache, bool dry_run);

// Reads a shard, an index, a memo or a row whole. Empty if it is sound, or of another kind.
std::optional<std::string> damage_in(const std::filesystem::path& file);

}  // namespace reelmark
