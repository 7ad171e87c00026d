#include "store/npy.hpp"
#include <fmt/ranges.h>
#include <bit>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cmath>
#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::store {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::uint64_t word_of(std::string_view bytes, bool big_endian = false) {
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    word = word << 8 | static_cast<std::uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  return word;
}

float number_of(std::string_view bytes, bool big_endian) {
  const std::uint64_t word = word_of(bytes, big_endian);
  if (bytes.size() == 2) return static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(word)));
  if (bytes.size() == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  return static_cast<float>(std::bit_cast<double>(word));
}

// The header is a Python dict. This gives the text between the `open` and `close` that follow `key`.
std::string_view value_in(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t begin = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) fail<InputError>("is damaged: its header has no {}", key);
  return header.substr(begin + 1, end - begin - 1);
}

std::array<std::size_t, 2> shape_in(std::string_view header) {
  const std::string written(value_in(header, "shape", '(', ')'));
  Names parts;
  boost::split(parts, written, boost::is_any_of(",L"));  // L is Python 2's.
  std::vector<std::size_t> shape;
  for (const std::string& part : parts) {
    if (!trimmed(part).empty()) shape.push_back(parse_number<std::uint32_t>(trimmed(part)).value_or(0));
  }
  while (shape.size() > 2 && std::ranges::count(shape, 1) > 0)
    shape.erase(std::find(shape.rbegin(), shape.rend(), 1).base() - 1);
  if (shape.size() != 2 || shape[0] == 0 || shape[1] == 0)
    fail<InputError>("has the shape ({}); expected (steps, channels)", written);
  return {shape[0], shape[1]};
}

Matrix matrix_in(std::string_view bytes) {
  if (bytes.starts_with("PK")) throw InputError("is an archive of numpy.savez or torch.save; use numpy.save");
  if (bytes.size() < 12 || !bytes.starts_with(magic)) throw InputError("is not a NumPy file");
  const std::size_t start = bytes[magic.size()] == 1 ? 10 : 12;
  const std::string_view header = bytes.substr(start, word_of(bytes.substr(8, start - 8)));
  const std::string_view data = bytes.substr(start + header.size());
  const std::string_view type = value_in(header, "descr", '\'', '\'');
  if (type.size() != 3 || type[1] != 'f' || std::string_view("248").find(type[2]) == std::string_view::npos)
    fail<InputError>("holds the type {}; expected float16, float32 or float64", type);
  const bool by_columns = value_in(header, "fortran_order", ':', ',').ends_with("True");
  const auto [rows, columns] = shape_in(header);
  const std::size_t width = type[2] - '0';
  if (data.size() / width < rows * columns)
    fail<InputError>("is truncated: it has {} of {} values", data.size() / width, rows * columns);

  Matrix matrix(rows, columns);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      const std::size_t place = by_columns ? column * rows + row : row * columns + column;
      const float value = number_of(data.substr(place * width, width), type[0] == '>');
      if (!std::isfinite(value)) fail<InputError>("has NaN or infinity in row {}", row);
      matrix.row(row)[column] = value;
    }
  }
  return matrix;
}

}  // namespace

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
