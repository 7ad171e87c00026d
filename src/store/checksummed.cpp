#include "store/checksummed.hpp"

#include "core/files.hpp"
#include "reelmark/core/hash.hpp"

namespace reelmark::store {

void write_checksummed(const fs::path& file, int format, Json content) {
  content["format"] = format;
  std::string bytes;
  Json::to_msgpack(content, bytes);
  bytes += digest_of(bytes).hex();
  write_atomically(file, bytes);
}

void write_checksummed(const fs::path& folder, std::string_view extension, int format, Json content) {
  write_checksummed(folder / unique_name().append(extension), format, std::move(content));
}

std::optional<Json> read_checksummed(const fs::path& file, int format) {
  std::string bytes;
  try {
    bytes = read_bytes(file);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  const std::size_t checksum_size = Digest{}.hex().size();
  const std::string_view content =
      std::string_view(bytes).substr(0, std::max(bytes.size(), checksum_size) - checksum_size);
  if (!bytes.ends_with(digest_of(content).hex())) return std::nullopt;
  Json json = Json::from_msgpack(content);
  require_format(file, json.at("format"), format);
  return json;
}

Json as_blob(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

}  // namespace reelmark::store
