#include "app/cache.hpp"

#include <spdlog/spdlog.h>

#include "core/files.hpp"
#include "core/progress.hpp"
#include "reelmark/core/error.hpp"
#include "train/loop.hpp"

namespace reelmark::app {
namespace {

std::vector<CacheEntry> entries_of(const fs::path& cache) {
  if (!is_directory(cache))
    fail<InputError>("there is no cache at {}; --cache or REELMARK_CACHE names it", cache.string());
  return cache_entries(cache);
}

std::uintmax_t bytes_in(const std::vector<CacheEntry>& entries) {
  std::uintmax_t bytes = 0;
  for (const CacheEntry& entry : entries) bytes += entry.bytes;
  return bytes;
}

Json describe_entries(const char* action, const fs::path& cache, const std::vector<CacheEntry>& entries) {
  Json report = {{"format", 1},
                 {"action", action},
                 {"cache", cache.string()},
                 {"bytes", bytes_in(entries)},
                 {"entries", Json::array()}};
  for (const CacheEntry& entry : entries) {
    report["entries"].push_back({{"kind", entry.kind},
                                 {"path", entry.path.lexically_relative(cache).string()},
                                 {"is_folder", entry.files[0] != entry.path},
                                 {"files", entry.files.size()},
                                 {"bytes", entry.bytes},
                                 {"idle_seconds", entry.idle_seconds},
                                 {"recipe", entry.recipe()}});
  }
  return report;
}

std::optional<std::string> damage_of(const CacheEntry& entry, const fs::path& file) {
  if (entry.kind != "trained") return damage_in(file);
  if (file.extension() != ".safetensors" || is_valid_training(file)) return std::nullopt;
  return file.string() + ": is truncated or does not match its checksum";
}

void remove_entries(const std::vector<CacheEntry>& entries) {
  Progress progress("removing", "entries", entries.size());
  for (const CacheEntry& entry : entries) {
    spdlog::debug("removing {}", entry.path.string());
    remove_entry(entry);
    progress.advance();
  }
}

}  // namespace

Json list_cache(const fs::path& cache) { return describe_entries("list", cache, entries_of(cache)); }

Json verify_cache(const fs::path& cache, bool repair) {
  const std::vector<CacheEntry> entries = entries_of(cache);
  Json report = {{"format", 1},
                 {"action", "verify"},
                 {"cache", cache.string()},
                 {"bytes", bytes_in(entries)},
                 {"damaged", Json::array()},
                 {"removed", repair}};
  std::size_t files = 0;
  for (const CacheEntry& entry : entries) files += entry.files.size();
  Progress progress("verifying", "files", files);
  std::size_t done = 0;
  for (const CacheEntry& entry : entries) {
    for (const fs::path& file : entry.files) {
      // A file that a job has just removed is not damaged.
      if (const std::optional<std::string> cause = damage_of(entry, file); cause && exists(file)) {
        report["damaged"].push_back({{"path", file.string()}, {"cause", *cause}});
        if (repair) fs::remove(file);
      }
      progress.update(++done, entry.kind);
    }
  }
  report["files"] = files;
  return report;
}

Json prune_cache(const fs::path& cache, const Pruning& rules, bool dry_run) {
  const std::vector<CacheEntry> all = entries_of(cache);
  const std::vector<CacheEntry> chosen = entries_to_prune(all, rules);
  Json report = describe_entries("prune", cache, chosen);
  const std::uintmax_t left = bytes_in(all) - bytes_in(chosen);
  report.update({{"dry_run", dry_run},
                 {"bytes", bytes_in(chosen) + remove_leftovers(cache, dry_run)},
                 {"bytes_left", left}});
  if (!dry_run) remove_entries(chosen);
  if (rules.max_bytes && static_cast<double>(left) > *rules.max_bytes)
    spdlog::warn(
        "the cache stays over --max-size, since the rest has been used within --grace, or is served models' "
        "replies");
  return report;
}

}  // namespace reelmark::app
