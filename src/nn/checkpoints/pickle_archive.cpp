#include <map>

#include "nn/checkpoints/archive.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

using pickle::Kind;
using pickle::Value;

constexpr std::string_view torch_magic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr std::size_t max_key_length = 64;  // PyTorch's are decimal numbers.

// Quantised tensors stay opaque, but the old format needs their sizes to step over them.
const std::map<std::string_view, c10::ScalarType> storage_types = {
    {"DoubleStorage", c10::kDouble},
    {"FloatStorage", c10::kFloat},
    {"HalfStorage", c10::kHalf},
    {"BFloat16Storage", c10::kBFloat16},
    {"LongStorage", c10::kLong},
    {"IntStorage", c10::kInt},
    {"ShortStorage", c10::kShort},
    {"CharStorage", c10::kChar},
    {"ByteStorage", c10::kByte},
    {"BoolStorage", c10::kBool},
    {"UntypedStorage", c10::kByte},
    {"ComplexFloatStorage", c10::kComplexFloat},
    {"ComplexDoubleStorage", c10::kComplexDouble},
    {"QInt32Storage", c10::kInt},
    {"QInt8Storage", c10::kChar},
    {"QUInt8Storage", c10::kByte},
    {"QUInt4x2Storage", c10::kByte},
    {"QUInt2x4Storage", c10::kByte}};

std::string_view storage_key(const Value& value) {
  if (value.as_text().size() > max_key_length) fail<InputError>("is damaged: a storage's name is too long");
  return value.text;
}

// A storage is an element count and then the elements, whose size only the pickle gives.
std::map<std::string_view, std::string_view> take_storages(std::string_view& input,
                                                           const pickle::Pickle& main) {
  std::map<std::string_view, StorageId> ids;
  for (const Value& value : main.values) {
    if (value.kind != Kind::persistent) continue;
    if (const std::optional<StorageId> id = StorageId::of(value)) ids.emplace(id->key, *id);
  }
  const pickle::Pickle keys = pickle::take_pickle(input);
  std::map<std::string_view, std::string_view> storages;
  for (const Value* key : keys.root->items) {
    const auto found = ids.find(storage_key(*key));
    if (found == ids.end()) fail<InputError>("is damaged: no tensor uses the storage '{}'", key->text);
    const StorageId& id = found->second;
    if (pickle::take_number(input, 8) != id.bytes / c10::elementSize(id.type))
      fail<InputError>("is damaged: it gives two sizes for the storage '{}'", id.key);
    release_neighbouring_pages(storages[id.key] = pickle::take(input, id.bytes));
  }
  return storages;
}

}  // namespace

// The tuple is ('storage', class, key, device, elements). The old format adds which part is viewed.
std::optional<StorageId> StorageId::of(const Value& persistent) {
  const Value& fields = *persistent.arguments;
  if (fields.kind != Kind::tuple || fields.at(0).text != "storage") return std::nullopt;
  const auto type = storage_types.find(fields.at(1).text);
  if (type == storage_types.end())
    fail<InputError>("has a storage of the unknown type '{}'", fields.at(1).text.substr(0, max_key_length));
  if (fields.items.size() > 5 && fields.at(5).kind == Kind::tuple)
    fail<InputError>("has views of storages, from before PyTorch 0.4.1; load it and save it again");
  StorageId id{.key = storage_key(fields.at(2)), .type = type->second, .bytes = 0};
  if (__builtin_mul_overflow(fields.at(4).as_count(), c10::elementSize(id.type), &id.bytes))
    fail<InputError>("is damaged: the storage '{}' has an impossible size", id.key);
  return id;
}

Archive open_pickle_archive(std::string_view file) {
  pickle::Pickle main = pickle::take_pickle(file);
  std::map<std::string_view, std::string_view> storages;
  if (main.root->text == torch_magic) {
    pickle::take_pickle(file);  // The format's version, which never changed.
    pickle::take_pickle(file);  // A description of the machine. Storages are little-endian on all.
    main = pickle::take_pickle(file);
    storages = take_storages(file, main);
  }
  return {.pickle = std::move(main), .storage = [storages = std::move(storages)](std::string_view key) {
            const auto found = storages.find(key);
            if (found == storages.end()) fail<InputError>("is damaged: the storage '{}' is missing", key);
            return found->second;
          }};
}

}  // namespace reelmark::nn
