#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <system_error>

#include "core/bytes.hpp"
#include "core/files.hpp"
#include "core/json_checks.hpp"
#include "nn/checkpoints/archive.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

constexpr std::size_t length_bytes = 8;
constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.
constexpr const char* metadata_key = "__metadata__";

const std::map<std::string, at::ScalarType> types = {{"F64", at::kDouble},
                                                     {"F32", at::kFloat},
                                                     {"F16", at::kHalf},
                                                     {"BF16", at::kBFloat16},
                                                     {"I64", at::kLong},
                                                     {"I32", at::kInt},
                                                     {"I16", at::kShort},
                                                     {"I8", at::kChar},
                                                     {"U8", at::kByte},
                                                     {"BOOL", at::kBool},
                                                     {"U64", at::kUInt64},
                                                     {"U32", at::kUInt32},
                                                     {"U16", at::kUInt16},
                                                     {"F8_E4M3", at::kFloat8_e4m3fn},
                                                     {"F8_E5M2", at::kFloat8_e5m2}};

std::uint64_t header_length(std::string_view bytes) {
  std::uint64_t length = 0;
  if (bytes.size() > length_bytes) std::memcpy(&length, bytes.data(), length_bytes);
  return length;
}

std::string_view header_of(const fs::path& file, std::string_view bytes) {
  if (!looks_like_safetensors(bytes)) {
    std::string_view hint;
    if (bytes.starts_with("PK") || bytes.starts_with("\x80"))
      hint = " but perhaps a torch.save file or a pickle";
    if (is_lfs_pointer(bytes)) hint = " but a Git LFS pointer; run git lfs pull";
    fail<InputError>("{}: not a safetensors file{}", file.string(), hint);
  }
  const std::uint64_t length = header_length(bytes);
  if (length > bytes.size() - length_bytes)
    fail<InputError>("{}: is truncated within its header", file.string());
  return bytes.substr(length_bytes, length);
}

at::Tensor view_of(const nlohmann::json& entry, std::string_view data,
                   const std::shared_ptr<WeightsMapping>& owner, const std::string& place) {
  const auto type = types.find(entry.at("dtype"));
  if (type == types.end()) fail<InputError>("{} has the unsupported type {}", place, entry["dtype"].dump());
  const std::vector<std::int64_t> shape = entry.at("shape");
  const std::size_t begin = entry.at("data_offsets").at(0);
  const std::size_t end = entry.at("data_offsets").at(1);
  if (end > data.size()) fail<InputError>("{} lies past the end of the file, which is truncated", place);

  const std::size_t element = at::elementSize(type->second);
  auto expected = static_cast<double>(element);  // A double cannot overflow here.
  for (const std::int64_t size : shape) expected *= size < 0 ? NAN : static_cast<double>(size);
  if (begin > end || expected != static_cast<double>(end - begin))
    fail<InputError>("{} has offsets that do not fit its shape", place);
  return at::from_blob(const_cast<char*>(data.data()) + begin, shape, [owner](void*) {}, type->second);
}

const std::string& type_name(const fs::path& file, const std::string& key, const at::Tensor& tensor) {
  for (const auto& [name, type] : types) {
    if (type == tensor.scalar_type()) return name;
  }
  fail("cannot write {}: '{}' has the type {}", file.string(), key, c10::toString(tensor.scalar_type()));
}

}  // namespace

bool looks_like_safetensors(std::string_view bytes) {
  const std::uint64_t length = header_length(bytes);
  return length > 0 && length <= max_header_bytes && bytes[length_bytes] == '{';
}

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

SavedValues read_safetensors_values(const fs::path& file, Unaligned unaligned) {
  const auto mapped = std::make_shared<WeightsMapping>(file);
  const std::string_view header = header_of(file, mapped->bytes());
  const std::string_view data = mapped->bytes().substr(length_bytes + header.size());
  require_valid_json(header, file.string());
  SavedValues values;
  try {
    const nlohmann::json entries = nlohmann::json::parse(header);
    for (const auto& [name, entry] : entries.items()) {
      if (name != metadata_key) {
        const at::Tensor view = view_of(entry, data, mapped, fmt::format("{}: '{}'", file.string(), name));
        values.tensors[name] = unaligned == Unaligned::copied ? aligned(view) : view;
        continue;
      }
      for (const auto& [key, text] : entry.items()) {
        if (text.is_string()) values.texts[key] = text.get<std::string>();
      }
    }
  } catch (const nlohmann::json::exception& error) {
    fail<InputError>("{}: has a malformed header: {}", file.string(), error.what());
  } catch (const c10::Error& error) {  // An empty tensor whose other sizes overflow.
    fail<InputError>("{}: has a malformed header: {}", file.string(), error.what_without_backtrace());
  }
  return values;
}

NamedTensors read_safetensors(const fs::path& file) {
  return read_safetensors_values(file, Unaligned::copied).tensors;
}

void write_safetensors(const fs::path& file, const SavedValues& values) {
  if (values.tensors.contains(metadata_key))
    fail("cannot write {}: the name '{}' is reserved", file.string(), metadata_key);
  // The format allows no gaps, so the widest types go first to keep every tensor aligned.
  std::vector<std::pair<std::string, at::Tensor>> tensors(values.tensors.begin(), values.tensors.end());
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const auto& entry) { return entry.second.itemsize(); });

  Json entries = Json::object();
  if (!values.texts.empty()) entries[metadata_key] = values.texts;
  std::size_t offset = 0;
  for (const auto& [key, tensor] : tensors) {
    entries[key] = {{"dtype", type_name(file, key, tensor)},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string header = to_text(entries);
  header.resize((header.size() + length_bytes - 1) / length_bytes * length_bytes, ' ');

  AtomicFile atomic(file);
  std::ofstream stream(atomic.temporary(), std::ios::binary);
  stream << bytes_of(std::array<std::uint64_t, 1>{header.size()}) << header;
  for (const auto& [key, tensor] : tensors) {
    const at::Tensor dense = aligned(tensor.detach().cpu()).resolve_neg().contiguous();
    stream.write(static_cast<const char*>(dense.const_data_ptr()),
                 static_cast<std::streamsize>(dense.nbytes()));
  }
  stream.close();
  if (!stream) fail("cannot write {}: {}", file.string(), std::generic_category().message(errno));
  atomic.commit();
}

}  // namespace reelmark::nn
