#pragma once

#include <filesystem>
#include <string_view>

#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::store {

// A view of the bytes of a NumPy array. The methods throw InputError for a type that is neither a number nor
// text, and if the bytes are too few.
class NumpyArray {
 public:
  // NumPy's letter: f, i, u and b for numbers, U and S for text, and O for pickled objects.
  char kind() const { return type.size() > 1 ? type[1] : '?'; }
  void require_whole() const;
  // Fills `values` with the elements from `first` on, in row-major order.
  void read_numbers(std::size_t first, std::span<float> values) const;
  Names texts() const;

  std::string type;  // Such as "<f4".
  std::vector<std::size_t> shape;
  bool by_columns = false;
  std::string_view data;

 private:
  std::size_t element_bytes() const;
  std::string_view element(std::size_t index, std::size_t bytes) const;
  double number_in(std::string_view bytes) const;
  std::string text_in(std::string_view bytes) const;
};

bool looks_like_npy(std::string_view bytes);
// Reads only the header.
NumpyArray parse_npy(std::string_view bytes);

// What numpy.save writes for [steps, channels] of floats, in any width, byte order and memory order. Further
// axes must have the length 1. Throws InputError, also for NaN and infinity.
Matrix read_npy(const std::filesystem::path& file);

// Row-major little-endian floats of 16 or 32 bits.
struct RawArray {
  std::vector<std::size_t> shape;
  std::string_view bytes;
  bool is_half = false;
};

// The file appears whole or not at all.
void write_npy(const std::filesystem::path& file, const RawArray& array);

}  // namespace reelmark::store
