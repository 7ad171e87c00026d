#include "store/gc.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "core/pattern.hpp"
#include "core/progress.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/store/shard.hpp"
#include "store/checksummed.hpp"

namespace reelmark::store {
namespace {

constexpr double day = 86400;

struct Kind {
  std::string name;
  Pattern names;
};

std::vector<Kind> list_kinds() {
  std::vector<Kind> all;
  for (const char* name :
       {"features", "lengths", "tracks", "stages", "tokens", "copies", "trained", "scores", "replies"})
    all.push_back({name, Pattern("[0-9a-f]{32}")});
  all.push_back({"rows", Pattern(R"([0-9a-f]{32}\.row)")});
  all.push_back({"identities", Pattern(R"([0-9a-f]{14}-[0-9a-f]{16}\.memo)")});
  all.push_back({"quarantine", Pattern(R"([0-9a-f]{32}\.(txt|once))")});
  all.push_back({"synthetic", Pattern(R"((motion-)?[1-9][0-9]*-(0|[1-9][0-9]*))")});
  return all;
}

// Another process may delete a file at any moment. A deleted file counts as empty and as just used.
std::vector<fs::path> inside(const fs::path& folder) {
  std::error_code gone;
  return {fs::directory_iterator(folder, gone), {}};
}

double idle_seconds(const fs::path& path) {
  std::error_code gone;
  const fs::file_time_type time = fs::last_write_time(path, gone);
  return gone ? 0
              : std::max(0.0, std::chrono::duration<double>(fs::file_time_type::clock::now() - time).count());
}

std::uintmax_t size_of(const fs::path& file) {
  std::error_code gone;
  const std::uintmax_t bytes = fs::file_size(file, gone);
  return gone ? 0 : bytes;
}

bool is_partial(const fs::path& file) {
  static const Pattern name(R"(\.[0-9a-f]{14}-[0-9a-f]{16}\.part|[0-9a-f]{14}-[0-9a-f]{16}\.[0-9]+)");
  return name.match(file.filename().string()).has_value();
}

bool is_ours(const fs::path& file, const CacheEntry& entry) {
  static const Pattern stored(
      R"([0-9a-f]{14}-[0-9a-f]{16}\.(h5|index|jsonl)|[0-9a-f]{32}\.mp4|recipe\.json|(weights|state)\.safetensors)");
  static const Pattern made(R"(clips\.csv|[0-9]{3,}\.(mp4|safetensors))");
  return file == entry.path || (entry.kind == "synthetic" ? made : stored).match(file.filename().string());
}

// Visits a folder's contents before the folder. Links are not followed.
void walk(const fs::path& path, const std::function<void(const fs::path&, bool is_folder)>& visit) {
  const bool is_folder = fs::is_directory(fs::symlink_status(path));
  if (is_folder) {
    for (const fs::path& each : inside(path)) walk(each, visit);
  }
  visit(path, is_folder);
}

std::optional<std::string> damage_in_shard(const fs::path& file) {
  try {
    verify_shard(file);
    return std::nullopt;
  } catch (const DamagedShard& damage) {
    return damage.what();
  }
}

bool names_weights(const Json& recipe, const std::set<std::string>& hashes) {
  if (!recipe.is_object()) return false;
  const Json weights = recipe.value("weights", Json());
  return (weights.is_string() && hashes.contains(weights.get<std::string>())) ||
         std::ranges::any_of(recipe, [&](const Json& part) { return names_weights(part, hashes); });
}

}  // namespace

Json CacheEntry::recipe() const {
  try {
    return read_json_object(path / "recipe.json");
  } catch (const InputError&) {
    return {};
  }
}

std::vector<CacheEntry> cache_entries(const fs::path& cache) {
  std::vector<CacheEntry> entries;
  Progress progress("listing the cache", "files");
  for (const auto& [kind, names] : list_kinds()) {
    for (const fs::path& path : inside(cache / kind)) {
      if (!names.match(path.filename().string())) continue;
      CacheEntry entry{.kind = kind, .path = path, .idle_seconds = idle_seconds(path)};
      walk(path, [&](const fs::path& file, bool is_folder) {
        if (!is_folder && is_ours(file, entry)) entry.bytes += size_of(entry.files.emplace_back(file));
        progress.advance();
      });
      // Remove a synthetic dataset's list first, so that a half-removed dataset never looks complete.
      std::ranges::sort(entry.files, {}, [](const fs::path& file) { return file.extension() != ".csv"; });
      if (!entry.files.empty()) entries.push_back(std::move(entry));
    }
  }
  std::ranges::stable_sort(entries, std::greater{}, &CacheEntry::idle_seconds);
  return entries;
}

void mark_used(const fs::path& path) {
  // With no time given, another user's file can be touched too.
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

std::vector<CacheEntry> entries_to_prune(const std::vector<CacheEntry>& entries, const Pruning& rules) {
  double total = 0;
  for (const CacheEntry& entry : entries) total += static_cast<double>(entry.bytes);
  const bool keeps_replies =
      !rules.takes_replies && std::ranges::count(entries, "replies", &CacheEntry::kind) > 0;
  std::vector<CacheEntry> chosen;
  for (const CacheEntry& entry : entries) {
    // A running job can recompute other entries, but fails if its synthetic videos disappear.
    if (entry.idle_seconds < std::max(rules.grace, entry.kind == "synthetic" ? day : 0)) continue;
    // Replies about large videos can only be found again through the identities.
    if (keeps_replies && (entry.kind == "replies" || entry.kind == "identities")) continue;
    if (entry.idle_seconds < rules.older_than.value_or(INFINITY) &&
        total <= rules.max_bytes.value_or(INFINITY))
      continue;
    if (rules.only_weights && !names_weights(entry.recipe(), *rules.only_weights)) continue;
    total -= static_cast<double>(entry.bytes);
    chosen.push_back(entry);
  }
  return chosen;
}

// The entry's folder stays, since a job may be about to write there.
void remove_entry(const CacheEntry& entry) {
  for (const fs::path& file : entry.files) fs::remove(file);
}

std::uintmax_t remove_leftovers(const fs::path& cache, bool dry_run) {
  std::uintmax_t bytes = 0;
  Progress progress("looking for leftovers", "files");
  const auto sweep = [&](const fs::path& path, bool is_folder) {
    progress.advance();
    if (!(is_folder || is_partial(path)) || idle_seconds(path) < day) return;
    bytes += size_of(path);
    if (std::error_code not_empty; !dry_run) fs::remove(path, not_empty);
  };
  for (const fs::path& path : inside(cache / "running")) {
    if (is_partial(path)) sweep(path, false);
  }
  for (const auto& [kind, names] : list_kinds()) {
    for (const fs::path& path : inside(cache / kind)) {
      if (is_partial(path) || names.match(path.filename().string())) walk(path, sweep);
    }
  }
  return bytes;
}

bool is_intact_copy(const fs::path& file) {
  try {
    return checked_content(MappedFile(file).bytes()).has_value();
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::optional<std::string> damage_in(const fs::path& file) {
  static const std::map<fs::path, int> checksummed = {
      {".index", index_format}, {".memo", memo_format}, {".row", row_format}};
  if (file.extension() == ".h5") return damage_in_shard(file);
  const auto format = checksummed.find(file.extension());
  const bool is_copy = file.extension() == ".mp4" && file.parent_path().parent_path().filename() == "copies";
  if (is_copy ? is_intact_copy(file) : format == checksummed.end() || read_checksummed(file, format->second))
    return std::nullopt;
  return file.string() + ": does not match its checksum";
}

}  // namespace reelmark::store
