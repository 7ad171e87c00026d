#include "store/memo_files.hpp"

#include <spdlog/spdlog.h>

#include <map>
#include <unordered_set>

#include "core/bytes.hpp"
#include "core/files.hpp"
#include "store/checksummed.hpp"
#include "store/gc.hpp"

namespace reelmark::store {
namespace {

constexpr std::size_t max_unmerged_memos = 16;

template <class Record>
void append_records(std::vector<Record>& records, const Json& memo, const char* key) {
  if (!memo.contains(key)) return;
  const std::vector<Record> more = values_from<Record>(bytes_of(memo.at(key).get_binary()));
  records.insert(records.end(), more.begin(), more.end());
}

template <class Record>
void keep_first_of_each(std::vector<Record>& records, Digest Record::* key) {
  std::unordered_set<Digest> seen;
  std::erase_if(records, [&](const Record& record) { return !seen.insert(record.*key).second; });
}

// Another job may merge memos meanwhile. It writes the new one before it removes any, so the folder is listed
// again until nothing new shows. A damaged or vanished memo has no content.
std::map<fs::path, std::optional<Json>> read_memo_files(const fs::path& folder) {
  std::map<fs::path, std::optional<Json>> memos;
  for (std::size_t before = SIZE_MAX; memos.size() != before;) {
    before = memos.size();
    for (const fs::path& file : files_in(folder, ".memo")) {
      if (!memos.contains(file)) memos[file] = read_checksummed(file, memo_format);
    }
  }
  return memos;
}

void merge_memos(const fs::path& cache, const MemoRecords& records, const std::vector<fs::path>& files) {
  try {
    write_memo(cache, records);
  } catch (const std::runtime_error& error) {
    return spdlog::warn("the cache's memos stay unmerged: {}", error.what());
  }
  std::error_code ignored;
  for (const fs::path& file : files) fs::remove(file, ignored);
}

}  // namespace

void write_memo(const fs::path& cache, const MemoRecords& records) {
  if (records.identities.empty() && records.videos.empty() && records.traits.empty()) return;
  write_checksummed(cache / "identities", ".memo", memo_format,
                    {{"identities", as_blob(bytes_of(records.identities))},
                     {"videos", as_blob(bytes_of(records.videos))},
                     {"traits", as_blob(bytes_of(records.traits))}});
}

Memos read_memos(const fs::path& cache) {
  Memos memos;
  MemoRecords& records = memos.records;
  std::vector<fs::path> mergeable;
  for (auto& [file, content] : read_memo_files(cache / "identities")) {
    const std::optional<Json> memo = std::move(content);
    if (!memo) continue;
    mark_used(file);
    if (!memo->contains("videos")) {
      // A memo's name begins with the time at which it was written.
      memos.dated.push_back({.microseconds = std::strtoll(file.filename().c_str(), nullptr, 16)});
      append_records(memos.dated.back().identities, *memo, "identities");
      continue;
    }
    append_records(records.identities, *memo, "identities");
    append_records(records.videos, *memo, "videos");
    append_records(records.traits, *memo, "traits");
    mergeable.push_back(file);
  }
  keep_first_of_each(records.identities, &Identity::stamp);
  keep_first_of_each(records.videos, &VideoContent::stamp);
  keep_first_of_each(records.traits, &VideoTraits::video);
  if (mergeable.size() > max_unmerged_memos) merge_memos(cache, records, mergeable);
  return memos;
}

}  // namespace reelmark::store
