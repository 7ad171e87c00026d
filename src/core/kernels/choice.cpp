#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/kernels/kernels.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::kernels {

// One for each instruction set in CMakeLists.txt.
namespace baseline {
extern const Table table;
}
namespace avx2 {
extern const Table table;
}
namespace avx512 {
extern const Table table;
}
namespace avx512_bf16 {
extern const Layers bf16_layers;
}

namespace {

// Whether REELMARK_MAX_ISA lets us use this instruction set.
[[maybe_unused]] bool is_allowed(std::string_view name) {
  constexpr std::array<std::string_view, 5> names = {"baseline", "avx2", "avx512", "avx512_bf16", "amx"};
  static const std::string limit = environment("REELMARK_MAX_ISA").value_or("amx");
  if (std::ranges::count(names, limit) == 0)
    fail<InputError>("REELMARK_MAX_ISA is '{}'; expected one of {}", limit, fmt::join(names, ", "));
  return std::ranges::find(names, name) <= std::ranges::find(names, limit);
}

}  // namespace

std::vector<const Table*> supported() {
  std::vector tables = {&baseline::table};
#ifdef __x86_64__
  if (is_allowed("avx2") && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    tables.push_back(&avx2::table);
  if (is_allowed("avx512") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    tables.push_back(&avx512::table);
  }
#endif
  return tables;
}

const Table& best() {
  static const Table& chosen = *supported().back();
  return chosen;
}

const Layers* bf16() {
#ifdef __x86_64__
  if (&best() == &avx512::table && is_allowed("avx512_bf16") && __builtin_cpu_supports("avx512bf16"))
    return &avx512_bf16::bf16_layers;
#endif
  return nullptr;
}

bool has_amx() {
#ifdef __x86_64__
  return is_allowed("amx") && __builtin_cpu_supports("amx-bf16");
#else
  return false;
#endif
}

}  // namespace reelmark::kernels
