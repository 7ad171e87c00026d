#include "nn/exported/sizes.hpp"

#include <algorithm>
#include <cmath>

#include "reelmark/core/text.hpp"

namespace reelmark::nn::exported {
namespace {

using Numbers = Arithmetic::Numbers;

long double truth(bool value) { return value ? 1 : 0; }
long double floor_quotient(Numbers x) { return std::floor(x[0] / x[1]); }
long double python_remainder(Numbers x) { return x[0] - x[1] * floor_quotient(x); }
long double quotient(Numbers x) { return x[0] / x[1]; }
long double power(Numbers x) { return std::pow(x[0], x[1]); }
long double unchanged(Numbers x) { return x[0]; }
long double truncated(Numbers x) { return std::trunc(x[0]); }
long double square_root(Numbers x) { return std::sqrt(x[0]); }

template <class Operation>
long double bitwise(Numbers x) {
  return static_cast<long double>(Operation()(as_integer(x[0]).value_or(0), as_integer(x[1]).value_or(0)));
}

const std::vector<Arithmetic> all_arithmetic = {
    {"_operator.add", "Add", 2, [](Numbers x) { return x[0] + x[1]; }},
    {"_operator.sub", "", 2, [](Numbers x) { return x[0] - x[1]; }},
    {"_operator.mul", "Mul", 2, [](Numbers x) { return x[0] * x[1]; }},
    {"_operator.truediv", "IntTrueDiv", 2, quotient},
    {"", "FloatTrueDiv", 2, quotient},
    {"", "Rational", 2, quotient},
    {"_operator.floordiv", "FloorDiv", 2, floor_quotient},
    {"", "CleanDiv", 2, floor_quotient},
    {"_operator.mod", "PythonMod", 2, python_remainder},
    {"", "Mod", 2, python_remainder},
    {"_operator.pow", "Pow", 2, power},
    {"", "PowByNatural", 2, power},
    {"", "FloatPow", 2, power},
    {"_operator.neg", "", 1, [](Numbers x) { return -x[0]; }},
    {"_operator.pos", "Integer", 1, unchanged},
    {"_operator.eq", "", 2, [](Numbers x) { return truth(x[0] == x[1]); }},
    {"_operator.ne", "", 2, [](Numbers x) { return truth(x[0] != x[1]); }},
    {"_operator.lt", "", 2, [](Numbers x) { return truth(x[0] < x[1]); }},
    {"_operator.le", "", 2, [](Numbers x) { return truth(x[0] <= x[1]); }},
    {"_operator.gt", "", 2, [](Numbers x) { return truth(x[0] > x[1]); }},
    {"_operator.ge", "", 2, [](Numbers x) { return truth(x[0] >= x[1]); }},
    {"_operator.and_", "", 2, bitwise<std::bit_and<>>},
    {"_operator.or_", "", 2, bitwise<std::bit_or<>>},
    {"_operator.lshift", "", 2, [](Numbers x) { return x[0] * std::exp2(x[1]); }},
    {"_operator.rshift", "", 2, [](Numbers x) { return std::floor(x[0] / std::exp2(x[1])); }},
    {"math.trunc", "TruncToInt", 1, truncated},
    {"math.floor", "FloorToInt", 1, [](Numbers x) { return std::floor(x[0]); }},
    {"math.ceil", "CeilToInt", 1, [](Numbers x) { return std::ceil(x[0]); }},
    {"torch.sym_int", "", 1, truncated},
    {"torch.sym_float", "ToFloat", 1, unchanged},
    {"", "Float", 1, unchanged},
    {"torch.sym_not", "", 1, [](Numbers x) { return truth(x[0] == 0); }},
    {"torch.sym_ite", "", 3, [](Numbers x) { return x[0] != 0 ? x[1] : x[2]; }},
    {"torch.sym_max", "Max", 2, [](Numbers x) { return std::max(x[0], x[1]); }},
    {"torch.sym_min", "Min", 2, [](Numbers x) { return std::min(x[0], x[1]); }},
    {"torch.sym_sqrt", "OpaqueUnaryFn_sqrt", 1, square_root},
    {"torch._sym_sqrt", "", 1, square_root}};

// Takes one term from the start of `rest`, such as Add(Symbol('s0', integer=True), Integer(-1)). NaN stands
// for whatever is not understood.
long double take_term(std::string_view& rest, const Symbols& symbols, int depth) {
  constexpr int max_depth = 200;
  const auto take_until = [&](const char* ends) {
    const std::string_view taken = rest.substr(0, rest.find_first_of(ends));
    rest.remove_prefix(taken.size());
    return taken;
  };
  rest.remove_prefix(std::min(rest.find_first_not_of(" '"), rest.size()));
  const std::string_view word = take_until("(),'");
  if (!rest.starts_with('(') || depth == max_depth) {
    take_until("),");
    if (const auto symbol = symbols.find(word); symbol != symbols.end())
      return static_cast<long double>(symbol->second);
    return parse_number<double>(word).value_or(NAN);
  }
  std::vector<long double> operands;
  while (rest.starts_with(operands.empty() ? '(' : ',')) {
    rest.remove_prefix(1);
    operands.push_back(take_term(rest, symbols, depth + 1));
  }
  if (!rest.starts_with(')')) return NAN;
  rest.remove_prefix(1);
  if (word == "Symbol") return operands[0];
  const auto function = std::ranges::find(all_arithmetic, word, &Arithmetic::in_sympy);
  if (word.empty() || function == all_arithmetic.end()) return NAN;
  // A function of one operand may be followed by options, and one of two may be given any number.
  if (function->operands == 1) return function->apply(operands);
  for (std::size_t i = 1; i < operands.size(); ++i) {
    if (std::isnan(operands[i])) return NAN;
    operands[i] = function->apply(std::span(operands).subspan(i - 1));
  }
  return operands.back();
}

}  // namespace

const Arithmetic* arithmetic_named(std::string_view target) {
  const auto found = std::ranges::find(all_arithmetic, target, &Arithmetic::target);
  return target.empty() || found == all_arithmetic.end() ? nullptr : &*found;
}

std::optional<std::int64_t> as_integer(long double number) {
  if (std::isnan(number) || std::abs(number) > static_cast<long double>(INT64_MAX)) return {};
  return static_cast<std::int64_t>(number);
}

std::string Size::symbol() const {
  constexpr std::string_view opening = "Symbol('";
  const std::size_t found = formula.find(opening);
  if (found == std::string::npos) return "";
  const std::size_t start = found + opening.size();
  return formula.substr(start, formula.find('\'', start) - start);
}

std::optional<std::int64_t> Size::given(const Symbols& symbols) const {
  if (is_fixed()) return example;
  std::string_view rest = formula;
  return as_integer(take_term(rest, symbols, 0));
}

double product_of(std::span<const Size> sizes, const Symbols& symbols) {
  double product = 1;
  for (const Size& size : sizes) product *= static_cast<double>(size.given(symbols).value_or(0));
  return product;
}

}  // namespace reelmark::nn::exported
