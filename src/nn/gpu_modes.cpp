#include "nn/gpu_modes.hpp"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <mutex>

#include "nn/context.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {
namespace {

// Scopes may end in any order, so they are counted.
void count_tf32_scopes(int change) {
  static std::mutex mutex;
  static int scopes = 0;
  const std::scoped_lock lock(mutex);
  scopes += change;
  at::globalContext().setAllowTF32CuDNN(scopes > 0);
  at::globalContext().setAllowTF32CuBLAS(scopes > 0);
}

bool tf32_works_on(c10::Device device) {
  const at::Tensor matrix = at::randn({256, 256}, generator_for(0, "tf32")).to(device);
  const auto product = [&] { return at::mm(matrix, matrix); };
  return passes_self_check("TF32", {matrix, {}}, product, [&] {
    count_tf32_scopes(1);
    const auto restore = c10::make_scope_exit([] { count_tf32_scopes(-1); });
    return product();
  });
}

}  // namespace

Tf32Scope::Tf32Scope(c10::Device device, bool allowed)
    : active_(allowed && !device.is_cpu() && tf32_works_on(device)) {
  if (active_) count_tf32_scopes(1);
}

Tf32Scope::~Tf32Scope() {
  if (active_) count_tf32_scopes(-1);
}

void turn_tf32_off() { count_tf32_scopes(0); }

CudnnBenchmarkScope::CudnnBenchmarkScope() : before_(at::globalContext().benchmarkCuDNN()) {
  at::globalContext().setBenchmarkCuDNN(true);
}

CudnnBenchmarkScope::~CudnnBenchmarkScope() { at::globalContext().setBenchmarkCuDNN(before_); }

}  // namespace reelmark::nn
