#include "store/rows.hpp"

#include "core/files.hpp"
#include "store/checksummed.hpp"
#include "store/gc.hpp"

namespace reelmark::store {
namespace {

fs::path row_file(const fs::path& cache, const Digest& key) { return cache / "rows" / (key.hex() + ".row"); }

}  // namespace

void store_row(const fs::path& cache, const Digest& key, const Json& scores) {
  write_checksummed(row_file(cache, key), row_format, {{"scores", scores}});
}

std::optional<Json> stored_row(const fs::path& cache, const Digest& key) {
  std::optional<Json> content = read_checksummed(row_file(cache, key), row_format);
  if (!content) return std::nullopt;
  mark_used(row_file(cache, key));
  return std::move(content->at("scores"));
}

}  // namespace reelmark::store
