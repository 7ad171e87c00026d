#include "nn/checkpoints/pickled_tensors.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>

#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

using pickle::Kind;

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

}  // namespace reelmark::nn
