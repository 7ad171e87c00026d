#include <torch/csrc/jit/serialization/import.h>

#include "programs.hpp"

namespace reelmark {

Program load_torchscript(const std::string& file, at::Device device) {
  const auto module = std::make_shared<torch::jit::Module>(torch::jit::load(file, device));
  module->eval();
  return [module](const at::Tensor& clips) {
    const c10::IValue output = module->forward({clips});
    return (output.isTuple() ? output.toTupleRef().elements().at(0) : output).toTensor();
  };
}

}  // namespace reelmark
