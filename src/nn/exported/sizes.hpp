#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Arithmetic on the sizes that an exported graph leaves open.
namespace reelmark::nn::exported {

// One of Python's functions on sizes. A long double holds any 64-bit integer exactly.
struct Arithmetic {
  using Numbers = std::span<const long double>;

  std::string_view target;    // Its name in a graph's nodes.
  std::string_view in_sympy;  // Its name in formulas.
  std::size_t operands;
  long double (*apply)(Numbers);
};

// Null if the target is no such function.
const Arithmetic* arithmetic_named(std::string_view target);

// Empty unless it is finite and fits. It is rounded towards zero.
std::optional<std::int64_t> as_integer(long double number);

using Symbols = std::map<std::string, std::int64_t, std::less<>>;

// The length of one axis of a tensor.
struct Size {
  std::int64_t example = 0;  // With the input that was exported. It is 0 if it depends on the input's values.
  std::string formula;       // As SymPy's srepr writes it. Empty for a fixed size.

  bool is_fixed() const { return formula.empty(); }
  bool operator==(const Size&) const = default;
  // The first symbol in the formula, or nothing.
  std::string symbol() const;
  // Empty if the formula has a symbol or a function that is not known.
  std::optional<std::int64_t> given(const Symbols& symbols) const;
};

using Shape = std::vector<Size>;

// The product of some sizes, or 0 if one is not known.
double product_of(std::span<const Size> sizes, const Symbols& symbols);

}  // namespace reelmark::nn::exported
