#include "store/checksummed.hpp"

#include "core/checksum.hpp"
#include "core/files.hpp"

namespace reelmark::store {

void write_checksummed(const fs::path& file, int format, Json content) {
  content["format"] = format;
  std::string bytes;
  Json::to_msgpack(content, bytes);
  bytes += checksum_after(bytes);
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
  const std::optional<std::string_view> content = checked_content(bytes);
  if (!content) return std::nullopt;
  Json json = Json::from_msgpack(*content);
  require_format(file, json.at("format"), format);
  return json;
}

Json as_blob(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

}  // namespace reelmark::store
