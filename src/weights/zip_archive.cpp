#include <caffe2/serialize/inline_container.h>

#include <algorithm>
#include <memory>

#include "archive.hpp"
#include "mappings.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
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

  bool has_folder(std::string_view folder) {
    return std::ranges::any_of(reader_->getAllRecords(),
                               [&](const std::string& name) { return name.starts_with(folder); });
  }

  std::string_view record(const std::string& name) {
    if (!has(name)) fail<InputError>("is damaged or not from torch.save: the record '{}' is missing", name);
    // LibTorch trusts the record's own header, and would give the offset of compressed bytes as readily.
    const std::string_view header = slice(reader_->getRecordHeaderOffset(name), header_bytes, name);
    if (!header.starts_with("PK\3\4")) fail<InputError>("is damaged: the record '{}' has no header", name);
    if (header[method_offset] != 0) {
      fail<InputError>(
          "has the compressed record '{}', which torch.save never writes; load it and save it again", name);
    }
    const std::string_view bytes = slice(reader_->getRecordOffset(name), reader_->getRecordSize(name), name);
    step_over(bytes);
    return bytes;
  }

 private:
  static constexpr std::size_t header_bytes = 30;
  static constexpr std::size_t method_offset = 8;

  std::string_view slice(std::size_t offset, std::size_t size, const std::string& name) const {
    if (offset > file_.size() || size > file_.size() - offset)
      fail<InputError>("is damaged: the record '{}' lies past the end of the file", name);
    return file_.substr(offset, size);
  }

  std::string_view file_;
  std::optional<caffe2::serialize::PyTorchStreamReader> reader_;
};

}  // namespace

Contents zip_contents(std::string_view file) {
  Zip zip(file);
  if (zip.has("constants.pkl")) return Contents::torchscript;
  if (zip.has("data.pkl")) return Contents::values;
  if (zip.has_folder("data/aotinductor/")) return Contents::aoti;
  return zip.has("archive_format") ? Contents::exported_graph : Contents::values;
}

Archive open_zip_archive(std::string_view file) {
  const auto zip = std::make_shared<Zip>(file);
  if (zip->has("byteorder") && zip->record("byteorder") != "little")
    fail<InputError>("was not saved in little-endian byte order");
  std::string_view main = zip->record("data.pkl");
  return {.pickle = pickle::take_pickle(main),
          .storage = [zip](std::string_view key) { return zip->record("data/" + std::string(key)); }};
}

}  // namespace reelmark
