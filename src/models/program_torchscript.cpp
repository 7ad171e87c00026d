#include <ATen/autocast_mode.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/autocast.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "models/programs.hpp"

namespace reelmark::models {
namespace {

// A trace records the device that it was made on wherever the module creates or moves a tensor. Its
// convolutions also record that TF32 was allowed, which would override the model's precision.
void undo_tracing(torch::jit::Block& block, torch::jit::Value* device, torch::jit::Value* no) {
  constexpr std::size_t allow_tf32 = 12;
  for (torch::jit::Node* node : block.nodes()) {
    for (torch::jit::Block* inner : node->blocks()) undo_tracing(*inner, device, no);
    if (node->kind() == c10::aten::_convolution && node->inputs().size() > allow_tf32)
      node->replaceInput(allow_tf32, no);
    const bool names_device = node->kind() == c10::prim::Constant || node->kind() == c10::aten::device;
    if (names_device && node->output() != device &&
        node->output()->type()->kind() == c10::TypeKind::DeviceObjType)
      node->output()->replaceAllUsesWith(device);
  }
}

// A scope like torch.autocast: this thread's products run in 16 bits, and its norms in fp32. Casting the
// module itself would clash with the types that a trace has recorded.
class Autocast {
 public:
  Autocast(at::DeviceType device, at::ScalarType type) : device_(device) {
    at::autocast::set_autocast_dtype(device, type);
    at::autocast::set_autocast_cache_enabled(false);  // The cache is shared by threads, and so by streams.
    at::autocast::set_autocast_enabled(device, true);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() { at::autocast::set_autocast_enabled(device_, false); }

 private:
  at::DeviceType device_;
};

}  // namespace

Program load_torchscript(const std::string& file, at::Device device) {
  torch::jit::setAutocastMode(false);  // Operators then cast as they do in eager mode.
  const auto module = std::make_shared<torch::jit::Module>(torch::jit::load(file, device));
  module->eval();
  torch::jit::Graph& graph = *module->get_method("forward").graph();
  torch::jit::Inline(graph);
  const torch::jit::WithInsertPoint at_start(*graph.nodes().begin());
  undo_tracing(*graph.block(), graph.insertConstant(c10::IValue(device)), graph.insertConstant(false));

  return [module](const at::Tensor& clips, at::ScalarType type) {
    std::optional<Autocast> autocast;
    if (c10::elementSize(type) == 2) autocast.emplace(clips.device().type(), type);
    // TorchScript's fuser knows nothing of those casts, and on a GPU it compiles anew for each batch size.
    const torch::jit::GraphOptimizerEnabledGuard optimises(clips.is_cpu() && !autocast);
    const c10::IValue output = module->forward({clips});
    return (output.isTuple() ? output.toTupleRef().elements().at(0) : output).toTensor();
  };
}

}  // namespace reelmark::models
