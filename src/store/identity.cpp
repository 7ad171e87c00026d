#include "reelmark/store/identity.hpp"

#include <sys/stat.h>

#include <array>
#include <numeric>

#include "reelmark/store/upkeep.hpp"
#include "reelmark/support/bytes.hpp"
#include "reelmark/support/faults.hpp"
#include "reelmark/support/files.hpp"
#include "sealed.hpp"

namespace reelmark {
namespace {

constexpr std::size_t block_bytes = std::size_t{64} << 10;
constexpr std::size_t sampled_blocks = 64;

struct Listing {
  Digest stamp;
  std::vector<std::size_t> sizes;

  Identity with(const Digest& content) const {
    return {.stamp = stamp, .content = content, .bytes = std::reduce(sizes.begin(), sizes.end())};
  }
};

Listing list(std::string_view purpose, std::span<const fs::path> files) {
  Listing listing{.stamp = digest_of(purpose)};
  for (const fs::path& file : files) {
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0) throw std::system_error(errno, std::generic_category());
    // The change time catches a file that was replaced with its old modification time.
    const std::array<std::int64_t, 5> facts = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    listing.stamp = listing.stamp.then(fs::absolute(file).native()).then(bytes_of(facts));
    listing.sizes.push_back(static_cast<std::size_t>(status.st_size));
  }
  return listing;
}

// Calls visit(i) for all i below `count`, or for `most` of them from the first to the last.
void visit_spread(std::size_t count, std::size_t most, const std::function<void(std::size_t)>& visit) {
  const std::size_t visits = std::min(count, most);
  for (std::size_t i = 0; i < visits; ++i) visit(visits == 1 ? count / 2 : i * (count - 1) / (visits - 1));
}

Digest read_blocks(Digest digest, const fs::path& path, std::size_t block, std::size_t most_blocks) {
  stop_if_requested();
  const InputFile file(path);
  visit_spread((file.size() + block - 1) / block, most_blocks, [&](std::size_t i) {
    digest = digest.then(file.read(i * block, std::min(block, file.size() - i * block)));
  });
  return digest;
}

}  // namespace

IdentityMemo::IdentityMemo(const fs::path& cache) : folder_(cache / "identities") {
  for (const fs::path& file : files_in(folder_, ".memo")) {
    const std::optional<Json> memo = read_sealed(file, memo_format);
    if (!memo) continue;
    mark_used(file);
    for (const Identity& identity : values_from<Identity>(bytes_of(memo->at("identities").get_binary()))) {
      known_.emplace(identity.stamp, identity.content);
    }
  }
}

Identity IdentityMemo::sample(std::span<const fs::path> files) const {
  const Listing listing = list("sample", files);
  if (known_.contains(listing.stamp)) return listing.with(known_.at(listing.stamp));
  Digest content = digest_of(bytes_of(listing.sizes));
  const std::size_t blocks_each = sampled_blocks / std::clamp<std::size_t>(files.size(), 1, sampled_blocks);
  visit_spread(files.size(), sampled_blocks,
               [&](std::size_t i) { content = read_blocks(content, files[i], block_bytes, blocks_each); });
  return listing.with(content);
}

Identity IdentityMemo::hash(std::span<const fs::path> files) const {
  const Listing listing = list("hash", files);
  if (known_.contains(listing.stamp)) return listing.with(known_.at(listing.stamp));
  Digest content = digest_of(bytes_of(listing.sizes));
  for (const fs::path& file : files) content = read_blocks(content, file, 64 * block_bytes, SIZE_MAX);
  return listing.with(content);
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
  const std::vector<Identity> added = note(identities);
  if (!added.empty()) write_sealed(folder_, ".memo", memo_format, {{"identities", as_blob(bytes_of(added))}});
}

}  // namespace reelmark
