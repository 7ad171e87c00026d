#include "simulator/sticky_error.hpp"

#include <c10/util/Exception.h>

#include <atomic>

#include "simulator/pinned.hpp"
#include "simulator/report.hpp"
#include "simulator/settings.hpp"

namespace reelmark::simulator {
namespace {

std::atomic<bool> has_struck = false;
std::size_t operators_counted = 0;

}  // namespace

void count_toward_error(std::string_view name) {
  const auto lock = lock_state();
  const bool counts = (is_planted(Fault::cuda) || is_planted(Fault::cuda_in_destructor)) &&
                      (settings().fault_on.empty() || settings().fault_on == name);
  if (counts && operators_counted++ == settings().fault_after) {
    drop_transfers();
    has_struck = true;
  }
  throw_if_broken();
}

bool is_broken() { return has_struck; }

void throw_if_broken() {
  constexpr int illegal_address = 700;  // cudaErrorIllegalAddress.
  if (!has_struck) return;
  throw c10::AcceleratorError({.function = __func__, .file = __FILE__, .line = __LINE__}, illegal_address,
                              "CUDA error: an illegal memory access was encountered\n"
                              "LibTorch's advice on debugging follows on more lines.\n");
}

void clear_error() {
  const auto lock = lock_state();
  has_struck = false;
  operators_counted = 0;
}

}  // namespace reelmark::simulator
