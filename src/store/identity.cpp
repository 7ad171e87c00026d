#include "store/identity.hpp"

#include "core/bytes.hpp"
#include "core/files.hpp"
#include "store/checksummed.hpp"
#include "store/gc.hpp"
#include "store/listed_files.hpp"

namespace reelmark::store {

IdentityMemo::IdentityMemo(const fs::path& cache) : folder_(cache / "identities") {
  for (const fs::path& file : files_in(folder_, ".memo")) {
    const std::optional<Json> memo = read_checksummed(file, memo_format);
    if (!memo) continue;
    mark_used(file);
    for (const Identity& identity : values_from<Identity>(bytes_of(memo->at("identities").get_binary()))) {
      known_.emplace(identity.stamp, identity.content);
    }
  }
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
  const std::vector<Identity> added = note(identities);
  if (!added.empty())
    write_checksummed(folder_, ".memo", memo_format, {{"identities", as_blob(bytes_of(added))}});
}

}  // namespace reelmark::store
