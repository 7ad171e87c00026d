#include "core/zip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

constexpr std::uint64_t in_zip64_field = 0xffffffff;

std::string_view zip_slice(std::string_view bytes, std::uint64_t start, std::uint64_t size) {
  if (start > bytes.size() || size > bytes.size() - start)
    throw InputError("is a zip archive that is truncated or damaged");
  return bytes.substr(start, size);
}

std::uint64_t zip_field(std::string_view bytes, std::uint64_t start, std::size_t offset, std::size_t width) {
  const std::string_view field = zip_slice(bytes, start, offset + width).substr(offset);
  std::uint64_t number = 0;
  for (std::size_t i = width; i-- > 0;) number = number << 8 | static_cast<std::uint8_t>(field[i]);
  return number;
}

// The values that are too large for the entry itself follow each other in the extra field 1.
void read_zip64_fields(std::string_view extra, ZipEntry& entry) {
  for (std::size_t at = 0; at + 4 <= extra.size(); at += 4 + zip_field(extra, at, 2, 2)) {
    if (zip_field(extra, at, 0, 2) != 1) continue;
    std::size_t offset = 4;
    for (std::uint64_t* value : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (*value != in_zip64_field) continue;
      *value = zip_field(extra, at, offset, 8);
      offset += 8;
    }
  }
}

// Fills `out`, or returns false.
bool inflate_into(std::string_view packed, std::string& out) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  constexpr std::size_t piece = std::size_t{1} << 30;  // zlib counts in 32 bits.
  for (int status = Z_OK; status == Z_OK && stream.total_out < out.size();) {
    stream.avail_in = std::min(piece, packed.size() - stream.total_in);
    stream.avail_out = std::min(piece, out.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  return stream.total_out == out.size();
}

}  // namespace

std::vector<ZipEntry> zip_entries(std::string_view archive) {
  constexpr std::size_t zip64_locator_bytes = 20;
  constexpr std::size_t entry_bytes = 46;
  const std::size_t end = archive.rfind("PK\5\6");
  const std::size_t locator = end - zip64_locator_bytes;
  const bool is_zip64 = locator < archive.size() && archive.substr(locator).starts_with("PK\6\7");
  std::size_t at = is_zip64 ? zip_field(archive, zip_field(archive, locator, 8, 8), 48, 8)
                            : zip_field(archive, end, 16, 4);
  std::vector<ZipEntry> entries;
  while (at < archive.size() && archive.substr(at).starts_with("PK\1\2")) {
    ZipEntry entry{.name = zip_slice(archive, at + entry_bytes, zip_field(archive, at, 28, 2)),
                   .crc = zip_field(archive, at, 16, 4),
                   .method = zip_field(archive, at, 10, 2),
                   .size = zip_field(archive, at, 24, 4),
                   .packed_size = zip_field(archive, at, 20, 4),
                   .header_offset = zip_field(archive, at, 42, 4)};
    const std::size_t extra = at + entry_bytes + entry.name.size();
    read_zip64_fields(zip_slice(archive, extra, zip_field(archive, at, 30, 2)), entry);
    if (!entry.name.ends_with('/')) entries.push_back(entry);
    at = extra + zip_field(archive, at, 30, 2) + zip_field(archive, at, 32, 2);
  }
  return entries;
}

std::string_view unzip(std::string_view archive, const ZipEntry& entry, std::string& buffer,
                       std::size_t max_bytes) {
  constexpr std::size_t header_bytes = 30;
  constexpr std::size_t max_deflate_ratio = 1032;
  const std::uint64_t header = entry.header_offset;
  const std::size_t skipped = zip_field(archive, header, 26, 2) + zip_field(archive, header, 28, 2);
  std::string_view bytes = zip_slice(archive, header + header_bytes + skipped, entry.packed_size);
  if (entry.method == Z_DEFLATED) {
    const bool is_possible = entry.size / max_deflate_ratio <= bytes.size();
    buffer.resize(is_possible ? std::min(entry.size, max_bytes) : 0);
    if (!is_possible || !inflate_into(bytes, buffer))
      fail<InputError>("is damaged: '{}' cannot be unpacked", entry.name);
    bytes = buffer;
  } else if (entry.method != 0) {
    fail<InputError>("has '{}' packed by another method than deflate; save it with NumPy", entry.name);
  }
  if (max_bytes >= entry.size &&
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != entry.crc)
    fail<InputError>("is damaged: '{}' does not match its CRC", entry.name);
  return bytes.substr(0, max_bytes);
}

}  // namespace reelmark
