// Reads each container's structure, to tell whether the file is truncated.
#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "core/activity.hpp"
#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/reader.hpp"
#include "video/demuxer.hpp"

namespace reelmark::video {
namespace {

using namespace std::string_view_literals;
using enum Ending::Kind;
using Offset = std::uint64_t;

// Reads as zeros past the end of the file, so that a truncated header needs no special case.
class FileBytes {
 public:
  explicit FileBytes(const fs::path& file) : file_(file) {}

  Offset size() const { return file_.size(); }
  bool holds(Offset at, Offset count) const { return at <= size() && count <= size() - at; }

  std::string text(Offset at, std::size_t count) const {
    Activity::step();
    std::string bytes = at < size() ? file_.read(at, std::min<Offset>(count, size() - at)) : "";
    bytes.resize(count);
    return bytes;
  }
  bool has(Offset at, std::string_view bytes) const { return text(at, bytes.size()) == bytes; }

  std::uint64_t big(Offset at, std::size_t count) const {
    std::uint64_t value = 0;
    for (const char byte : text(at, count)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }
  std::uint64_t little(Offset at, std::size_t count) const {
    return __builtin_bswap64(big(at, count)) >> (64 - 8 * count);
  }

 private:
  InputFile file_;
};

// A live recording states no size for its Segment and Clusters, and its length is often a wall clock's.
Ending matroska_ending(const FileBytes& file) {
  constexpr std::uint64_t segment = 0x18538067;
  constexpr std::uint64_t cluster = 0x1F43B675;
  constexpr std::uint64_t simple_block = 0xA3;
  constexpr std::uint64_t block_group = 0xA0;
  const auto width_at = [&](Offset at) {
    return 1U + std::countl_zero(static_cast<std::uint8_t>(file.big(at, 1)));
  };
  std::optional<Offset> end;
  for (Offset at = 0; at < end.value_or(file.size());) {
    const unsigned id_width = width_at(at);
    const unsigned size_width = width_at(at + id_width);
    const Offset body = at + id_width + size_width;
    if (at == file.size() || (id_width <= 4 && body > file.size())) return {shortened};
    if (id_width > 4 || size_width > 8) return {unknown};
    const std::uint64_t id = file.big(at, id_width);
    const std::uint64_t no_size = (std::uint64_t{1} << 7 * size_width) - 1;
    const std::uint64_t size = file.big(at + id_width, size_width) & no_size;
    if (size != no_size && id == segment) end = body + size;
    if (size != no_size && id != segment && !file.holds(body, size))
      return {id == cluster || id == simple_block || id == block_group ? cut : shortened};
    at = id == segment || id == cluster ? body : body + size;
  }
  return {whole};
}

struct Mp4Box {
  std::string type;
  Offset body = 0;
  Offset end = 0;
};

// The last box may run past the end of the file.
std::vector<Mp4Box> boxes_in(const FileBytes& file, Offset at, Offset end) {
  std::vector<Mp4Box> boxes;
  while (at < end) {
    const std::uint64_t stated = file.big(at, 4);
    const Offset header = stated == 1 ? 16 : 8;
    std::uint64_t size = stated == 1 ? file.big(at + 8, 8) : stated;
    if (stated == 0) size = end - at;
    if (!file.holds(at, header)) size = header;
    if (size < header) break;
    boxes.push_back(
        {.type = file.text(at + 4, 4), .body = at + header, .end = at + std::min(size, file.size())});
    at = boxes.back().end;
  }
  return boxes;
}

std::optional<Mp4Box> box_in(const FileBytes& file, const std::optional<Mp4Box>& parent,
                             std::string_view type) {
  if (!parent) return std::nullopt;
  const std::vector<Mp4Box> boxes = boxes_in(file, parent->body, std::min(parent->end, file.size()));
  const auto found = std::ranges::find(boxes, type, &Mp4Box::type);
  return found != boxes.end() ? std::optional(*found) : std::nullopt;
}

// Where the fragments that a segment index lists end.
Offset indexed_end(const FileBytes& file, const Mp4Box& index) {
  const std::size_t width = file.big(index.body, 1) == 0 ? 4 : 8;
  const Offset entries = index.body + 16 + 2 * width;
  Offset end = index.end + file.big(index.body + 12 + width, width);
  for (std::uint64_t i = file.big(entries - 2, 2); i-- > 0;)
    end += file.big(entries + 12 * i, 4) & 0x7FFFFFFF;
  return end;
}

// Only a fragmented file is checked here. Any other has an index of all its packets, which Demuxer checks.
Ending mp4_ending(const FileBytes& file) {
  const std::optional<Mp4Box> movie = box_in(file, Mp4Box{.end = file.size()}, "moov");
  const std::optional<Mp4Box> extends = box_in(file, movie, "mvex");
  if (!extends) return {whole};
  bool awaits_data = false;
  for (const Mp4Box& box : boxes_in(file, 0, file.size())) {
    if (box.type == "mfra") return {whole};
    if (box.type == "moof" || box.type == "mdat") awaits_data = box.type == "moof";
    if (box.end > file.size() || (box.type == "sidx" && indexed_end(file, box) > file.size())) return {cut};
  }
  if (awaits_data) return {cut};
  const std::optional<Mp4Box> header = box_in(file, movie, "mvhd");
  const std::optional<Mp4Box> length = box_in(file, extends, "mehd");
  if (!header || !length) return {whole};
  const std::uint64_t scale = file.big(header->body + (file.big(header->body, 1) == 0 ? 12 : 20), 4);
  const std::uint64_t ticks = file.big(length->body + 4, file.big(length->body, 1) == 0 ? 4 : 8);
  if (scale == 0 || ticks == 0) return {.kind = whole, .stated_seconds = static_cast<double>(ticks)};
  return {.kind = unknown, .stated_seconds = static_cast<double>(ticks) / static_cast<double>(scale)};
}

// The index is written last, so finding it proves that the file is complete. A file of over a gigabyte has
// further RIFF chunks, and only its header's frame count can be checked.
Ending avi_ending(const FileBytes& file) {
  const Offset end = 8 + file.little(4, 4);
  if (end > file.size() || file.has(end, "RIFF")) return {unknown};
  for (Offset at = 12; at < end && file.big(at, 4) != 0; at += 8 + (file.little(at + 4, 4) + 1) / 2 * 2) {
    if (file.has(at, "idx1")) return {whole};
  }
  return {unknown};
}

Ending flv_ending(const FileBytes& file) {
  constexpr Offset tag_header = 11;
  constexpr Offset back_pointer = 4;
  const Offset first = file.big(5, 4) + back_pointer;
  for (Offset at = first; at < file.size();) {
    const std::uint64_t type = file.big(at, 1) & 0x1F;
    if (type != 8 && type != 9 && type != 18) return {unknown};  // Sound, video and script data.
    const Offset size = tag_header + file.big(at + 1, 3);
    if (!file.holds(at, size)) return {cut};
    at += size + back_pointer;
  }
  constexpr std::string_view size_key = "\0\010filesize\0"sv;
  const std::size_t key = file.text(first, tag_header + file.big(first + 1, 3)).find(size_key);
  const double stated =
      key == std::string::npos ? 0 : std::bit_cast<double>(file.big(first + key + size_key.size(), 8));
  if (stated > static_cast<double>(file.size())) return {shortened};
  return {stated > 0 ? whole : unknown};
}

Ending mxf_ending(const FileBytes& file) {
  constexpr std::string_view partition = "\x06\x0E\x2B\x34\x02\x05\x01\x01\x0D\x01\x02\x01\x01";
  constexpr std::uint64_t footer = 4;
  constexpr Offset key = 16;
  for (Offset at = 0; at < file.size();) {
    if (!file.has(at, partition.substr(0, std::min<Offset>(4, file.size() - at)))) return {unknown};
    const std::uint64_t lead = file.big(at + key, 1);
    const std::size_t width = lead < 0x80 ? 0 : lead - 0x80;
    const Offset body = at + key + 1 + width;
    const Offset size = width == 0 ? lead : file.big(at + key + 1, width);
    const bool is_partition = file.has(at, partition);
    if (is_partition && file.big(at + partition.size(), 1) == footer) return {whole};
    if (!file.holds(body, size)) return {cut};
    if (at == 0 && is_partition && file.big(body + 24, 8) >= file.size())
      return {cut};  // The header puts the footer past the end.
    at = body + size;
  }
  return {unknown};
}

Ending asf_ending(const FileBytes& file) {
  constexpr std::string_view file_properties = "\xA1\xDC\xAB\x8C\x47\xA9\xCF\x11";
  constexpr Offset object_header = 24;
  const Offset data = file.little(16, 8);
  Offset properties = 30;
  while (properties < std::min(data, file.size()) && !file.has(properties, file_properties))
    properties += std::clamp(file.little(properties + 16, 8), object_header, file.size() + object_header);
  if (!file.has(properties, file_properties)) return {whole};
  const bool is_broadcast = (file.little(properties + 88, 4) & 1) != 0;
  if (!is_broadcast) return {file.holds(data, file.little(data + 16, 8)) ? whole : cut};
  // A broadcast states no sizes but that of its packets, which begin with their error correction flags.
  const Offset packet = file.little(properties + 92, 4);
  Offset at = data + 50;
  while (packet > 0 && file.big(at, 1) == 0x82) at += packet;
  return {at > file.size() ? cut : whole};
}

// A transport stream states no length. But its packets have one size, and a frame's last is padded to it.
Ending transport_ending(const FileBytes& file, int stream) {
  constexpr std::size_t packet = 188;
  constexpr std::size_t max_read = std::size_t{1} << 18;
  const std::size_t count = std::min<Offset>(file.size(), max_read);
  const std::string tail = file.text(file.size() - count, count);
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(tail[at]); };
  for (const std::size_t step : {packet, packet + 4, packet + 16}) {  // With a time code, or with parity.
    for (std::size_t first = 0; first < step && first + 2 * step < count; ++first) {
      std::size_t at = first;
      bool is_padded = false;
      for (; at + packet <= count && byte(at) == 0x47; at += step) {
        if (((byte(at + 1) & 0x1F) << 8 | byte(at + 2)) != stream || (byte(at + 3) & 0x10) == 0) continue;
        // An adaptation field with no flags holds nothing but padding.
        is_padded = (byte(at + 3) & 0x20) != 0 && (byte(at + 4) == 0 || byte(at + 5) == 0);
      }
      if (at + packet <= count) continue;
      if (at < count && byte(at) == 0x47) return {cut};
      return {is_padded ? whole : unpadded};
    }
  }
  return {unpadded};
}

Ending program_ending(const FileBytes& file) {
  constexpr std::uint64_t end_code = 0xB9;
  constexpr std::uint64_t pack = 0xBA;
  for (Offset at = 0; at < file.size();) {
    const std::uint64_t code = file.big(at + 3, 1);
    if (file.big(at, 3) != 1 || code == end_code) return {whole};
    const bool is_mpeg2 = file.big(at + 4, 1) >> 6 == 1;
    const Offset pack_header = is_mpeg2 ? 14 + (file.big(at + 13, 1) & 7) : 12;
    at += code == pack ? pack_header : 6 + file.big(at + 4, 2);
    if (at > file.size()) return {cut};
  }
  return {unpadded};
}

Ending ogg_ending(const FileBytes& file) {
  constexpr Offset page_header = 27;
  constexpr std::uint64_t end_of_stream = 4;
  bool has_ended = false;
  Offset at = 0;
  while (file.has(at, "OggS")) {
    has_ended = (file.big(at + 5, 1) & end_of_stream) != 0;
    const std::string sizes = file.text(at + page_header, file.big(at + page_header - 1, 1));
    at += page_header + sizes.size();
    for (const char size : sizes) at += static_cast<std::uint8_t>(size);
  }
  return {at > file.size() || (!has_ended && !file.holds(at, page_header)) ? cut : whole};
}

Ending gif_ending(const FileBytes& file) {
  const auto palette = [&](Offset flags) -> Offset {
    return (file.big(flags, 1) & 0x80) != 0 ? 6U << (file.big(flags, 1) & 7) : 0;
  };
  Offset at = 13 + palette(10);
  while (file.has(at, "!") || file.has(at, ",")) {  // An extension, or a picture.
    at += file.has(at, "!") ? 2 : 11 + palette(at + 9);
    while (const std::uint64_t block = file.big(at++, 1)) at += block;
  }
  return {at > file.size() ? cut : whole};
}

Ending real_media_ending(const FileBytes& file) {
  constexpr Offset chunk_header = 10;
  Offset at = 0;
  while (at < file.size() && !file.has(at, "DATA")) at += std::max(chunk_header, file.big(at + 4, 4));
  return {file.holds(at, file.big(at + 4, 4)) ? whole : shortened};
}

}  // namespace

Ending ending_of(const fs::path& file, std::string_view format, int stream) {
  static const std::map<std::string_view, Ending (*)(const FileBytes&)> readers = {
      {"matroska", matroska_ending}, {"mov", mp4_ending},      {"avi", avi_ending},      {"flv", flv_ending},
      {"mxf", mxf_ending},           {"asf", asf_ending},      {"mpeg", program_ending}, {"ogg", ogg_ending},
      {"gif", gif_ending},           {"rm", real_media_ending}};
  try {
    const FileBytes bytes(file);
    if (format == "mpegts") return transport_ending(bytes, stream);
    const auto reader = readers.find(format.substr(0, format.find(',')));
    return reader != readers.end() ? reader->second(bytes) : Ending{unpadded};
  } catch (const InputError& error) {
    fail<VideoError>("cannot be read: {}", error.what());
  }
}

}  // namespace reelmark::video
