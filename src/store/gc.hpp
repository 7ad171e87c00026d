#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <vector>

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

// Garbage collection and verification of a cache. Jobs may be using the cache at the same time.
namespace reelmark::store {

// The unit that is kept or removed: the folder of one cache key, or a single file.
struct CacheEntry {
  std::string kind;
  std::filesystem::path path;
  std::vector<std::filesystem::path> files;  // Without those that are being written.
  std::uintmax_t bytes = 0;
  double idle_seconds = 0;

  Json recipe() const;  // Null if it has none.
};

// The least recently used come first. Only file names that Reelmark writes are listed, so pruning the wrong
// folder removes nothing.
std::vector<CacheEntry> cache_entries(const std::filesystem::path& cache);

void mark_used(const std::filesystem::path& path);

struct Pruning {
  std::optional<double> older_than;  // In seconds.
  std::optional<double> max_bytes;
  double grace = 3600;         // Entries used within this many seconds are kept.
  bool takes_replies = false;  // Replies may have cost money, so by default they are kept.
  // If set, only entries whose recipes name one of these hashes of weights are taken.
  std::optional<std::set<std::string>> only_weights;
};

std::vector<CacheEntry> entries_to_prune(const std::vector<CacheEntry>& entries, const Pruning& rules);
void remove_entry(const CacheEntry& entry);
// Removes partial files and empty folders that are too old to belong to a running job, and returns their
// size.
std::uintmax_t remove_leftovers(const std::filesystem::path& cache, bool dry_run);

// Whether a video's reduced copy is there, and matches its checksum.
bool is_intact_copy(const std::filesystem::path& file);

// Checks all of a shard, index, memo, row or reduced copy. Empty if it is intact, or is another kind of file.
std::optional<std::string> damage_in(const std::filesystem::path& file);

}  // namespace reelmark::store
