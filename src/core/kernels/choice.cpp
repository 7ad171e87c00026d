#include "core/kernels/kernels.hpp"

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

std::vector<const Table*> supported() {
  std::vector tables = {&baseline::table};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) tables.push_back(&avx2::table);
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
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

}  // namespace reelmark::kernels
