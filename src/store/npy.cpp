#include "store/npy.hpp"

#include <fmt/ranges.h>
#include <unicode/unistr.h>

#include <bit>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cmath>
#include <cstring>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "store/array.hpp"

namespace reelmark::store {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::uint64_t word_of(std::string_view bytes, bool big_endian = false) {
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    word = word << 8 | static_cast<std::uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  return word;
}

// The header is a Python dict. This gives the text between the `open` and `close` that follow `key`.
std::string_view value_in(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t begin = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) fail<InputError>("is damaged: its header has no {}", key);
  return header.substr(begin + 1, end - begin - 1);
}

std::vector<std::size_t> shape_in(std::string_view header) {
  const std::string written(value_in(header, "shape", '(', ')'));
  Names parts;
  boost::split(parts, written, boost::is_any_of(",L"));  // L is Python 2's.
  std::vector<std::size_t> shape;
  for (const std::string& part : parts) {
    if (!trimmed(part).empty()) shape.push_back(parse_number<std::uint32_t>(trimmed(part)).value_or(0));
  }
  return shape;
}

Matrix matrix_in(std::string_view bytes) {
  if (bytes.starts_with("PK")) throw InputError("is an archive of numpy.savez or torch.save; use numpy.save");
  const NumpyArray array = parse_npy(bytes);
  if (array.kind() != 'f')
    fail<InputError>("holds the type {}; expected float16, float32 or float64", array.type);
  std::vector<std::size_t> shape = array.shape;
  while (shape.size() > 2 && std::ranges::count(shape, 1) > 0)
    shape.erase(std::find(shape.rbegin(), shape.rend(), 1).base() - 1);
  if (shape.size() != 2 || shape[0] == 0 || shape[1] == 0)
    fail<InputError>("has the shape ({}{}); expected (steps, channels)", fmt::join(array.shape, ", "),
                     array.shape.size() == 1 ? "," : "");
  array.require_whole();
  Matrix matrix(shape[0], shape[1]);
  array.read_numbers(0, matrix.values);
  const auto bad = std::ranges::find_if_not(matrix.values, [](float value) { return std::isfinite(value); });
  if (bad != matrix.values.end())
    fail<InputError>("has NaN or infinity in row {}", (bad - matrix.values.begin()) / matrix.columns);
  return matrix;
}

}  // namespace

std::size_t NumpyArray::element_bytes() const {
  const std::size_t size = type.size() > 2 ? parse_number<std::uint16_t>(type.substr(2)).value_or(0) : 0;
  if (kind() == 'U' || kind() == 'S') return kind() == 'U' ? 4 * size : size;
  const std::size_t smallest = kind() == 'f' ? 2 : 1;
  if (std::string_view("fiub").find(kind()) == std::string_view::npos || !std::has_single_bit(size) ||
      size < smallest || size > 8)
    fail<InputError>("holds the type {}; expected numbers of up to 64 bits, or text", type);
  return size;
}

void NumpyArray::require_whole() const {
  const std::size_t stored = data.size() / std::max<std::size_t>(1, element_bytes());
  if (stored < count_of(shape))
    fail<InputError>("is truncated: it has {} of {} values", stored, count_of(shape));
}

std::string_view NumpyArray::element(std::size_t index, std::size_t bytes) const {
  if (!by_columns) return data.substr(index * bytes, bytes);
  std::size_t place = 0;
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    place = place * shape[axis] + index % shape[axis];
  return data.substr(place * bytes, bytes);
}

double NumpyArray::number_in(std::string_view bytes) const {
  const std::uint64_t word = word_of(bytes, type[0] == '>');
  const std::size_t unused_bits = 64 - 8 * bytes.size();
  if (kind() == 'i')
    return static_cast<double>(static_cast<std::int64_t>(word << unused_bits) >> unused_bits);
  if (kind() != 'f') return static_cast<double>(word);
  if (bytes.size() == 2) return static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(word)));
  if (bytes.size() == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  return std::bit_cast<double>(word);
}

std::string NumpyArray::text_in(std::string_view bytes) const {
  if (kind() == 'S') return std::string(bytes.substr(0, bytes.find('\0')));
  const bool big_endian = type[0] == '>';
  if (kind() == 'U') {
    std::vector<UChar32> letters;
    for (std::size_t i = 0; i < bytes.size() && word_of(bytes.substr(i, 4)) != 0; i += 4)
      letters.push_back(static_cast<UChar32>(word_of(bytes.substr(i, 4), big_endian)));
    std::string text;
    icu::UnicodeString::fromUTF32(letters.data(), static_cast<int>(letters.size())).toUTF8String(text);
    return text;
  }
  // A double would round a large id.
  const bool is_exact_as_word = kind() != 'f' && number_in(bytes) >= 0;
  return is_exact_as_word ? std::to_string(word_of(bytes, big_endian)) : fmt::to_string(number_in(bytes));
}

void NumpyArray::read_numbers(std::size_t first, std::span<float> values) const {
  require_whole();
  const std::size_t bytes = element_bytes();
  if (type == "<f4" && !by_columns && !values.empty()) {
    std::memcpy(values.data(), data.substr(first * bytes).data(), values.size_bytes());
    return;
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(number_in(element(first + i, bytes)));
}

Names NumpyArray::texts() const {
  require_whole();
  const std::size_t bytes = element_bytes();
  Names all(count_of(shape));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = text_in(element(i, bytes));
  return all;
}

bool looks_like_npy(std::string_view bytes) { return bytes.size() >= 12 && bytes.starts_with(magic); }

NumpyArray parse_npy(std::string_view bytes) {
  if (!looks_like_npy(bytes)) throw InputError("is not a NumPy file");
  const std::size_t start = bytes[magic.size()] == 1 ? 10 : 12;
  const std::string_view header = bytes.substr(start, word_of(bytes.substr(8, start - 8)));
  return {.type = std::string(value_in(header, "descr", '\'', '\'')),
          .shape = shape_in(header),
          .by_columns = value_in(header, "fortran_order", ':', ',').ends_with("True"),
          .data = bytes.substr(start + header.size())};
}

Matrix read_npy(const fs::path& file) {
  const std::string bytes = read_bytes(file);
  try {
    return matrix_in(bytes);
  } catch (const InputError& error) {
    fail<InputError>("{}: {}", file.string(), error.what());
  }
}

void write_npy(const fs::path& file, const RawArray& array) {
  constexpr std::size_t header_start = 10;
  constexpr std::size_t alignment = 64;
  std::string header = fmt::format("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({},), }}",
                                   array.is_half ? 2 : 4, fmt::join(array.shape, ", "));
  header.resize((header_start + header.size()) / alignment * alignment + alignment - header_start, ' ');
  header.back() = '\n';
  std::string bytes(magic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  write_atomically(file, bytes.append(header).append(array.bytes));
}

}  // namespace reelmark::store
