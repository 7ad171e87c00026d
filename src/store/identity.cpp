#include "store/identity.hpp"

#include <sys/stat.h>
#include <algorithm>
#include <array>
#include "core/bytes.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"

namespace reelmark::store {
namespace {

constexpr std::size_t block_bytes = std::size_t{64} << 10;
constexpr std::size_t sampled_blocks = 64;

std::size_t blocks_of_each(std::size_t files) {
  return sampled_blocks / std::clamp<std::size_t>(files, 1, sampled_blocks);
}

// Calls visit(i) for all i below `count`, or for `max_visits` evenly spaced ones if there are more.
void visit_spread(std::size_t count, std::size_t max_visits, const std::function<void(std::size_t)>& visit) {
  const std::size_t visits = std::min(count, max_visits);
  for (std::size_t i = 0; i < visits; ++i) visit(visits == 1 ? count / 2 : i * (count - 1) / (visits - 1));
}

Digest read_blocks(Digest digest, const fs::path& path, std::size_t block, std::size_t max_blocks) {
  const InputFile file(path);
  Progress progress("hashing " + path.filename().string(), "bytes", file.size());
  visit_spread((file.size() + block - 1) / block, max_blocks, [&](std::size_t i) {
    stop_if_requested();
    digest = digest.then(file.read(i * block, std::min(block, file.size() - i * block)));
    progress.update(std::min(file.size(), (i + 1) * block));
  });
  return digest;
}

}  // namespace

ListedFiles::ListedFiles(std::string_view purpose, std::span<const fs::path> files)
    : paths(files), stamp(digest_of(purpose)) {
  for (const fs::path& file : files) {
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0) throw std::system_error(errno, std::generic_category());
    // The change time catches a file that was replaced with its old modification time.
    const std::array<std::int64_t, 5> facts = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    stamp = stamp.then(fs::absolute(file).native()).then(bytes_of(facts));
    sizes.push_back(static_cast<std::size_t>(status.st_size));
    last_change = std::max(last_change, status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec);
  }
}

Digest ListedFiles::hash() const {
  Digest content = digest_of(bytes_of(sizes));
  for (const fs::path& file : paths) content = read_blocks(content, file, 64 * block_bytes, SIZE_MAX);
  return content;
}

Digest ListedFiles::sample() const {
  Digest content = digest_of(bytes_of(sizes));
  visit_spread(paths.size(), sampled_blocks, [&](std::size_t i) {
    content = read_blocks(content, paths[i], block_bytes, blocks_of_each(paths.size()));
  });
  return content;
}

bool ListedFiles::sample_covers_all() const {
  const auto fits = [&](std::size_t size) { return size <= blocks_of_each(sizes.size()) * block_bytes; };
  return sizes.size() <= sampled_blocks && std::ranges::all_of(sizes, fits);
}

IdentityMemo::IdentityMemo(fs::path cache, const Memos& memos) : cache_(std::move(cache)) {
  for (const Memos::Dated& memo : memos.dated) note(memo.identities);
  note(memos.records.identities);
}

Identity IdentityMemo::hash(std::span<const fs::path> files) const {
  const ListedFiles listed("hash", files);
  return {.stamp = listed.stamp,
          .content = known_.contains(listed.stamp) ? known_.at(listed.stamp) : listed.hash(),
          .bytes = listed.bytes()};
}

std::vector<Identity> IdentityMemo::note(std::span<const Identity> identities) {
  std::vector<Identity> added;
  for (const Identity& identity : identities) {
    if (identity.content && known_.emplace(identity.stamp, identity.content).second)
      added.push_back(identity);
  }
  return added;
}

void IdentityMemo::remember(std::span<const Identity> identities) {
  write_memo(cache_, {.identities = note(identities)});
}

}  // namespace reelmark::store
