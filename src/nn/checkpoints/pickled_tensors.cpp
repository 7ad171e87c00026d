#include "nn/checkpoints/pickled_tensors.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <numeric>

#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

using pickle::Kind;
using pickle::Value;

// A stride of 0 makes a few bytes a tensor of any size, which its user would then copy in full.
constexpr std::int64_t max_repeated_elements = std::int64_t{1} << 26;

// a * b + c
std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result))
    fail<InputError>("is damaged: a tensor's sizes or strides overflow");
  return result;
}

void utf8_to_latin1(std::vector<char>& text) {
  std::size_t length = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    int code = static_cast<unsigned char>(text[i]);
    if (code >= 0x80) {
      if ((code & 0xfe) != 0xc2 || ++i == text.size())
        fail<InputError>("is damaged: its pickle has bytes that are wrongly encoded");
      code = (code & 3) << 6 | (text[i] & 0x3f);
    }
    text[length++] = static_cast<char>(code);
  }
  text.resize(length);
}

constexpr int max_wrappers = 4;

// PyTorch's newer types have no storage class.
const std::map<std::string_view, at::ScalarType> newer_types = {{"uint16", at::kUInt16},
                                                                {"uint32", at::kUInt32},
                                                                {"uint64", at::kUInt64},
                                                                {"float8_e4m3fn", at::kFloat8_e4m3fn},
                                                                {"float8_e5m2", at::kFloat8_e5m2}};

const std::map<std::string_view, at::ScalarType> numpy_types = {
    {"f8", at::kDouble}, {"f4", at::kFloat},  {"f2", at::kHalf}, {"i8", at::kLong},
    {"i4", at::kInt},    {"i2", at::kShort},  {"i1", at::kChar}, {"u8", at::kUInt64},
    {"u4", at::kUInt32}, {"u2", at::kUInt16}, {"u1", at::kByte}, {"b1", at::kBool}};

const Value& state_of(const Value& call) {
  if (call.state == nullptr) fail<InputError>("is damaged: a NumPy array lacks its contents or its type");
  return *call.state;
}

at::Tensor array_of(const Value& data, const Value& dtype, const Value& shape, bool column_major,
                    FileViews& views) {
  if (!dtype.calls("numpy", "dtype")) return {};
  const auto type = numpy_types.find(dtype.arguments->at(0).text);
  if (type == numpy_types.end()) return {};
  std::string_view bytes = views.bytes_of(data);
  if (state_of(dtype).at(1).text == ">") bytes = views.byte_swapped(bytes, at::elementSize(type->second));

  std::vector<std::int64_t> sizes = shape.as_shape();
  std::vector<std::int64_t> axes(sizes.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (column_major) {
    std::ranges::reverse(sizes);
    std::ranges::reverse(axes);
  }
  const at::Tensor array = views.tensor(bytes, {.type = type->second, .sizes = sizes});
  if (array.nbytes() != bytes.size())
    fail<InputError>("is damaged: a NumPy array's bytes do not fit its shape");
  return array.permute(axes);
}

// What a pickled call would build, or an undefined tensor if it is not a NumPy array of a known type.
at::Tensor numpy_array(const Value& call, FileViews& views) {
  const Value& arguments = *call.arguments;
  if (call.calls("numpy", "_reconstruct") && arguments.at(0).names("numpy", "ndarray")) {
    const Value& state = state_of(call);  // (version, shape, type, column-major, data)
    return array_of(state.at(4), state.at(2), state.at(1), state.at(3).integer != 0, views);
  }
  if (!call.calls("numpy", "_frombuffer")) return {};
  // Protocol 5: (data, type, shape, order), where the order K is followed by a permutation of the axes.
  const std::string_view order = arguments.at(3).text;
  const at::Tensor array = array_of(arguments.at(0), arguments.at(1), arguments.at(2), order == "F", views);
  return array.defined() && order == "K" ? array.permute(arguments.at(4).as_shape()) : array;
}

}  // namespace

std::string_view FileViews::copy_of(std::string_view bytes, Change change, std::size_t element) {
  const auto [entry, is_new] = copied_.try_emplace({bytes.data(), bytes.size(), change, element});
  if (!is_new) return entry->second;
  // Decoding and then swapping or aligning makes two copies. Only storages that overlap could need more.
  copied_bytes_ += bytes.size();
  if (copied_bytes_ > 2 * file().size()) fail<InputError>("is damaged: its storages overlap");
  std::vector<char>& copy = memory_->copies.emplace_back(bytes.begin(), bytes.end());
  if (change == Change::decoded) utf8_to_latin1(copy);
  if (change == Change::swapped) {
    for (std::size_t i = 0; i + element <= copy.size(); i += element)
      std::reverse(copy.data() + i, copy.data() + i + element);
  }
  return entry->second = {copy.data(), copy.size()};
}

std::string_view FileViews::bytes_of(const pickle::Value& value) {
  if (value.kind == Kind::bytes || value.kind == Kind::text) return value.text;  // Python 2's were strings.
  // Protocol 2 has no opcode for bytes, so it spells them as a call.
  if (value.calls("_codecs", "encode")) return copy_of(value.arguments->at(0).as_text(), Change::decoded);
  if (value.calls("__builtin__", "bytes") || value.calls("builtins", "bytes")) return {};
  fail<InputError>("is damaged: its pickle has something else in place of bytes");
}

std::string_view FileViews::byte_swapped(std::string_view bytes, std::size_t element) {
  return copy_of(bytes, Change::swapped, element);
}

at::Tensor FileViews::tensor(std::string_view storage, const TensorLayout& layout) {
  const std::vector<std::int64_t>& sizes = layout.sizes;
  std::vector<std::int64_t> strides(sizes.size());
  std::int64_t count = 1;
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = count;
    count = multiply_add(count, std::max<std::int64_t>(sizes[axis], 1), 0);
  }
  if (std::ranges::count(sizes, 0) > 0) return at::empty(sizes, layout.type);
  if (!layout.strides.empty()) strides = layout.strides;
  if (strides.size() != sizes.size())
    fail<InputError>("is damaged: a tensor's strides do not match its axes");

  std::int64_t last = layout.offset;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) strides[axis] = 1;  // Unused, so unchecked; but ATen does arithmetic with it.
    last = multiply_add(sizes[axis] - 1, strides[axis], last);
  }
  const std::size_t element = at::elementSize(layout.type);
  const auto stored = static_cast<std::int64_t>(storage.size() / element);
  if (last >= stored) fail<InputError>("is damaged: a tensor reaches past the end of its storage");
  repeated_elements_ = multiply_add(1, std::max<std::int64_t>(count - stored, 0), repeated_elements_);
  if (repeated_elements_ > max_repeated_elements)
    fail<InputError>("is too large: its tensors have far more elements than it stores");

  if (unaligned_ == Unaligned::copied && !is_aligned(storage.data(), element))
    storage = copy_of(storage, Change::aligned);
  char* start = const_cast<char*>(storage.data()) + layout.offset * element;
  return at::from_blob(start, sizes, strides, [owner = memory_](void*) {}, layout.type);
}

at::Tensor PickledTensors::tensor(const Value& value) {
  if (value.kind != Kind::call) return {};
  if (const auto known = tensors_.find(&value); known != tensors_.end()) return known->second;
  const at::Tensor array = numpy_array(value, views_);
  return tensors_[&value] = array.defined() ? array : rebuilt(*value.source, *value.arguments, 0);
}

at::Tensor PickledTensors::rebuilt(const Value& function, const Value& arguments, int wrappers) {
  const auto is = [&](std::string_view name) { return function.names("torch", name); };
  if (wrappers > max_wrappers) return {};
  if (is("_rebuild_parameter") || is("_rebuild_parameter_with_state") || is("Parameter")) {
    const Value& data = arguments.at(0);
    return data.kind == Kind::call ? rebuilt(*data.source, *data.arguments, wrappers + 1) : at::Tensor();
  }
  // A subclass, or a tensor with attributes.
  if (is("_rebuild_from_type") || is("_rebuild_from_type_v2"))
    return rebuilt(arguments.at(0), arguments.at(2), wrappers + 1);

  // (storage, offset, sizes, strides, requires_grad, hooks), then v3's type, then flags if any are set.
  const bool names_type = is("_rebuild_tensor_v3");
  if (!names_type && !is("_rebuild_tensor_v2") && !is("_rebuild_tensor")) return {};
  const std::size_t flags = names_type ? 7 : 6;
  // The flags mark a lazily negated or conjugated tensor, which is not supported.
  if (arguments.items.size() > flags && !arguments.at(flags).items.empty()) return {};
  Storage data = storage(arguments.at(0));
  if (names_type) {
    const auto type = newer_types.find(arguments.at(6).text);
    if (type == newer_types.end()) return {};
    data.type = type->second;
  }
  return views_.tensor(data.bytes, {.type = data.type,
                                    .offset = arguments.at(1).as_count(),
                                    .sizes = arguments.at(2).as_shape(),
                                    .strides = arguments.at(3).as_shape()});
}

PickledTensors::Storage PickledTensors::storage(const Value& value) {
  if (!value.calls("torch", "_load_from_bytes")) return storage_in(archive_, value);
  // A plain pickle holds each storage as a whole file of torch.save's old format.
  const std::string_view file = views_.bytes_of(value.arguments->at(0));
  if (const auto known = embedded_.find(file.data()); known != embedded_.end()) return known->second;
  const Archive inner = open_pickle_archive(file);
  return embedded_[file.data()] = storage_in(inner, *inner.pickle.root);
}

PickledTensors::Storage PickledTensors::storage_in(const Archive& archive, const Value& persistent) {
  const std::optional<StorageId> id =
      persistent.kind == Kind::persistent ? StorageId::of(persistent) : std::nullopt;
  if (!id) fail<InputError>("is damaged: a tensor has no storage");
  const std::string_view bytes = archive.storage(id->key);
  if (bytes.size() != id->bytes) {
    fail<InputError>("is damaged: the storage '{}' has {} bytes instead of {}", id->key, bytes.size(),
                     id->bytes);
  }
  return {.bytes = bytes, .type = id->type};
}

}  // namespace reelmark::nn
