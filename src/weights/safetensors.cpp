#include <ATen/ATen.h>

#include <cstring>

#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/weights/checkpoint.hpp"

namespace reelmark {
namespace {

constexpr std::size_t length_bytes = 8;
constexpr std::uint64_t longest_header = 100'000'000;  // The format's own limit.

const std::map<std::string, at::ScalarType> types = {
    {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf},  {"BF16", at::kBFloat16},
    {"I64", at::kLong},   {"I32", at::kInt},   {"I16", at::kShort}, {"I8", at::kChar},
    {"U8", at::kByte},    {"BOOL", at::kBool}};

std::string_view header_of(const fs::path& file, std::string_view bytes) {
  std::uint64_t length = 0;
  if (bytes.size() > length_bytes) std::memcpy(&length, bytes.data(), length_bytes);
  if (length == 0 || length > longest_header || bytes[length_bytes] != '{') {
    std::string_view hint;
    if (bytes.starts_with("PK") || bytes.starts_with("\x80"))
      hint = "; convert a torch.save file with safetensors.torch.save_file";
    if (bytes.starts_with("version https://git-lfs")) hint = " but a Git LFS pointer; run git lfs pull";
    fail<InputError>("{}: not a safetensors file{}", file.string(), hint);
  }
  if (length > bytes.size() - length_bytes)
    fail<InputError>("{}: is truncated within its header", file.string());
  return bytes.substr(length_bytes, length);
}

at::Tensor view_of(const nlohmann::json& entry, std::string_view data,
                   const std::shared_ptr<MappedFile>& owner, const std::string& place) {
  const auto type = types.find(entry.at("dtype"));
  if (type == types.end()) fail<InputError>("{} has the unsupported type {}", place, entry["dtype"].dump());
  const std::vector<std::int64_t> shape = entry.at("shape");
  const std::size_t begin = entry.at("data_offsets").at(0);
  const std::size_t end = entry.at("data_offsets").at(1);
  if (end > data.size()) fail<InputError>("{} lies past the end of the file, which is truncated", place);

  const std::size_t element = at::elementSize(type->second);
  auto expected = static_cast<double>(element);  // A double cannot overflow here.
  for (const std::int64_t size : shape) expected *= size < 0 ? NAN : static_cast<double>(size);
  if (begin > end || expected != static_cast<double>(end - begin)) {
    fail<InputError>("{} has offsets that do not fit its shape", place);
  }
  const char* start = data.data() + begin;
  if (reinterpret_cast<std::uintptr_t>(start) % element == 0) {
    return at::from_blob(const_cast<char*>(start), shape, [owner](void*) {}, type->second);
  }
  at::Tensor aligned = at::empty(shape, type->second);
  std::memcpy(aligned.data_ptr(), start, end - begin);
  return aligned;
}

}  // namespace

NamedTensors read_safetensors(const fs::path& file) {
  const auto mapped = std::make_shared<MappedFile>(file);
  const std::string_view header = header_of(file, mapped->bytes());
  const std::string_view data = mapped->bytes().substr(length_bytes + header.size());
  NamedTensors tensors;
  try {
    const nlohmann::json entries = nlohmann::json::parse(header);
    for (const auto& [name, entry] : entries.items()) {
      if (name != "__metadata__")
        tensors[name] = view_of(entry, data, mapped, fmt::format("{}: '{}'", file.string(), name));
    }
  } catch (const nlohmann::json::exception& error) {
    fail<InputError>("{}: has a malformed header: {}", file.string(), error.what());
  }
  return tensors;
}

}  // namespace reelmark
