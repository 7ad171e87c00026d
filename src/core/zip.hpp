#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The zip archives that NumPy and PyTorch write. Errors are InputErrors that leave naming the file to the
// caller.
namespace reelmark {

struct ZipEntry {
  std::string_view name;
  std::uint64_t crc = 0;
  std::uint64_t method = 0;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t header_offset = 0;
};

// Folders are left out.
std::vector<ZipEntry> zip_entries(std::string_view archive);

// The first `max_bytes` of an entry, which is checked against its CRC if that is all of it. The result is a
// view of the archive, or of `buffer` if the entry is compressed.
std::string_view unzip(std::string_view archive, const ZipEntry& entry, std::string& buffer,
                       std::size_t max_bytes = SIZE_MAX);

}  // namespace reelmark
