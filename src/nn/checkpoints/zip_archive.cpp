#include <caffe2/serialize/inline_container.h>

extern "C" {
#include <libavutil/crc.h>
}

#include <algorithm>
#include <memory>

#include "core/zip.hpp"
#include "nn/checkpoints/archive.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

class BytesAdapter final : public caffe2::serialize::ReadAdapterInterface {
 public:
  explicit BytesAdapter(std::string_view bytes) : bytes_(bytes) {}

  std::size_t size() const override { return bytes_.size(); }
  std::size_t read(std::uint64_t position, void* out, std::size_t count,
                   const char* /*what*/) const override {
    return position > bytes_.size() ? 0 : bytes_.copy(static_cast<char*>(out), count, position);
  }

 private:
  std::string_view bytes_;
};

std::uint32_t zip_crc_of(std::string_view bytes) {
  constexpr std::size_t piece_bytes = 16 << 20;
  std::uint32_t crc = UINT32_MAX;
  for (std::size_t start = 0; start < bytes.size(); start += piece_bytes) {
    const std::string_view piece = bytes.substr(start, piece_bytes);
    crc = av_crc(av_crc_get_table(AV_CRC_32_IEEE_LE), crc,
                 reinterpret_cast<const std::uint8_t*>(piece.data()), piece.size());
    release_neighbouring_pages(piece);
  }
  return ~crc;
}

// LibTorch reads the directory. The records stay where they are, in the file.
class Zip {
 public:
  explicit Zip(std::string_view file) : file_(file) {
    try {
      reader_.emplace(std::make_shared<BytesAdapter>(file));
    } catch (const std::exception&) {
      fail<InputError>("is a zip archive that is truncated, damaged or not from torch.save");
    }
  }

  bool has(const std::string& name) { return reader_->hasRecord(name); }

  Names names() { return reader_->getAllRecords(); }

  bool has_folder(std::string_view folder) {
    return std::ranges::any_of(names(), [&](const std::string& name) { return name.starts_with(folder); });
  }

  std::string_view record(const std::string& name) {
    if (is_compressed(name)) {
      fail<InputError>(
          "has the compressed record '{}', which torch.save never writes; load it and save it again", name);
    }
    const std::string_view bytes = slice(reader_->getRecordOffset(name), reader_->getRecordSize(name), name);
    release_neighbouring_pages(bytes);
    return bytes;
  }

  // TorchScript compresses its code.
  std::uint32_t crc_of(const std::string& name) {
    if (!is_compressed(name)) return zip_crc_of(record(name));
    const auto [bytes, size] = reader_->getRecord(name);
    return zip_crc_of({static_cast<const char*>(bytes.get()), size});
  }

 private:
  static constexpr std::size_t header_bytes = 30;
  static constexpr std::size_t method_offset = 8;

  // LibTorch trusts the record's own header, and would give the offset of compressed bytes as readily.
  bool is_compressed(const std::string& name) {
    if (!has(name)) fail<InputError>("is damaged or not from torch.save: the record '{}' is missing", name);
    const std::string_view header = slice(reader_->getRecordHeaderOffset(name), header_bytes, name);
    if (!header.starts_with("PK\3\4")) fail<InputError>("is damaged: the record '{}' has no header", name);
    return header[method_offset] != 0;
  }

  std::string_view slice(std::size_t offset, std::size_t size, const std::string& name) const {
    if (offset > file_.size() || size > file_.size() - offset)
      fail<InputError>("is damaged: the record '{}' lies past the end of the file", name);
    return file_.substr(offset, size);
  }

  std::string_view file_;
  std::optional<caffe2::serialize::PyTorchStreamReader> reader_;
};

}  // namespace

Records zip_records(std::string_view file) {
  const auto zip = std::make_shared<Zip>(file);
  if (zip->has("byteorder") && zip->record("byteorder") != "little")
    fail<InputError>("was not saved in little-endian byte order");
  return {.names = zip->names(), .bytes = [zip](const std::string& name) { return zip->record(name); }};
}

Contents zip_contents(std::string_view file) {
  Zip zip(file);
  if (zip.has("constants.pkl")) return Contents::torchscript;
  if (zip.has("data.pkl")) return Contents::values;
  if (zip.has_folder("data/aotinductor/")) return Contents::aoti;
  return zip.has("archive_format") ? Contents::exported_graph : Contents::values;
}

void verify_zip(std::string_view file) {
  Zip zip(file);
  // LibTorch neither checks nor exposes the CRCs.
  for (const ZipEntry& entry : zip_entries(file)) {
    const std::string name(entry.name.substr(entry.name.find('/') + 1));
    // torch.save writes zeros after torch.serialization.set_crc32_options(False).
    if (entry.crc != 0 && zip.has(name) && entry.crc != zip.crc_of(name))
      fail<InputError>("is damaged: the record '{}' does not match its CRC", name);
  }
}

Archive open_zip_archive(std::string_view file) {
  const auto record = zip_records(file).bytes;
  std::string_view main = record("data.pkl");
  return {.pickle = pickle::take_pickle(main),
          .storage = [record](std::string_view key) { return record("data/" + std::string(key)); }};
}

}  // namespace reelmark::nn
