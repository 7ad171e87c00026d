#include "reelmark/engine/network.hpp"

#include <ATen/Parallel.h>
#include <torch/version.h>

#include "engine/tensor_pool.hpp"
#include "nn/gpu_modes.hpp"

#include "models/model.hpp"

namespace reelmark::engine {

int Network::last_layer() const { return layer > 0 ? layer : model->depth(); }

c10::ScalarType Network::type() const { return scalar_type(precision); }

c10::ScalarType scalar_type(std::string_view precision) {
  if (precision == "fp32") return at::kFloat;
  return precision == "fp16" ? at::kHalf : at::kBFloat16;
}

void configure_torch(const Placement& placement) {
  TensorPool::install();
  at::set_num_threads(placement.threads);
  nn::turn_tf32_off();
}

std::string torch_version() { return TORCH_VERSION; }

}  // namespace reelmark::engine
