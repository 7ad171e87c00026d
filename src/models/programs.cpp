// Networks that come as code: TorchScript archives and AOTInductor packages.
#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/autocast.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "models/architecture.hpp"
#include "models/program_errors.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

// From fp32 [batch, 3, frames, height, width] to its first output, with products in a type.
// Threads may call it at the same time.
using Program = std::function<at::Tensor(const at::Tensor&, at::ScalarType)>;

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

// Like torch.autocast: this thread's products run in 16 bits, and its norms in fp32. Casting the module
// itself would clash with the types that a trace has recorded.
c10::IValue forward_with_autocast(torch::jit::Module& module, const at::Tensor& clips, at::ScalarType type) {
  const at::DeviceType device = clips.device().type();
  at::autocast::set_autocast_dtype(device, type);
  at::autocast::set_autocast_cache_enabled(false);  // The cache is shared by threads, and so by streams.
  at::autocast::set_autocast_enabled(device, true);
  const auto restore = c10::make_scope_exit([&] { at::autocast::set_autocast_enabled(device, false); });
  return module.forward({clips});
}

Program load_torchscript(const std::string& file, at::Device device) {
  torch::jit::setAutocastMode(false);  // Operators then cast as they do in eager mode.
  const auto module = std::make_shared<torch::jit::Module>(torch::jit::load(file, device));
  module->eval();
  torch::jit::Graph& graph = *module->get_method("forward").graph();
  torch::jit::Inline(graph);
  const torch::jit::WithInsertPoint at_start(*graph.nodes().begin());
  undo_tracing(*graph.block(), graph.insertConstant(c10::IValue(device)), graph.insertConstant(false));

  return [module](const at::Tensor& clips, at::ScalarType type) {
    const bool casts = c10::elementSize(type) == 2;
    // TorchScript's fuser knows nothing of those casts, and on a GPU it compiles anew for each batch size.
    const torch::jit::GraphOptimizerEnabledGuard optimises(clips.is_cpu() && !casts);
    const c10::IValue output = casts ? forward_with_autocast(*module, clips, type) : module->forward({clips});
    return (output.isTuple() ? output.toTupleRef().elements().at(0) : output).toTensor();
  };
}

// Its casts were fixed when it was compiled, so it ignores the type.
Program load_aoti(const std::string& file, at::Device device) {
  // Otherwise a package reads past the end of an input that is smaller than the one it was compiled for.
  ::setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", /*replace=*/0);
  // A runner serves one thread at a time. They share the weights.
  const std::size_t runners = device.is_cpu() ? std::max(1U, std::thread::hardware_concurrency()) : 1;
  const auto package = std::make_shared<torch::inductor::AOTIModelPackageLoader>(file, "model", false,
                                                                                 runners, device.index());
  const std::string compiled_for = package->get_metadata()["AOTI_DEVICE_KEY"];
  if (at::Device(compiled_for).type() != device.type())
    throw std::runtime_error("it was compiled for " + compiled_for + ", not " + device.str());
  // PyTorch compiles a dynamic batch for two clips or more, so a lone one may have to go in twice.
  return [package, needs_two = std::make_shared<std::atomic<bool>>(false)](const at::Tensor& clips,
                                                                           at::ScalarType /*type*/) {
    if (clips.size(0) > 1 || !*needs_two) {
      try {
        return package->run({clips}).at(0);
      } catch (const std::exception&) {
        if (clips.size(0) > 1) throw;
        *needs_two = true;
      }
    }
    return package->run({at::cat({clips, clips})}).at(0).narrow(0, 0, 1);
  };
}

using LoadProgram = Program (*)(const std::string&, at::Device);

class ProgramBackbone final : public Backbone {
 public:
  ProgramBackbone(std::string file, LoadProgram load, c10::Device device) : file_(std::move(file)) {
    try {
      program_ = load(file_, device);
    } catch (const std::exception& error) {
      blame_program(error, file_ + ": cannot be loaded");
    }
  }

  Cost cost(const View& /*view*/) const override { return {}; }

  int depth() const override { return 1; }

  std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& pixels, Output /*output*/,
                                    std::span<const int> /*layers*/) const override {
    const at::Tensor clips = pixels.normalised(at::kFloat).permute({0, 4, 1, 2, 3}).contiguous();
    const at::Tensor output = run(clips, context.type).to(at::kFloat);
    if (output.dim() < 2 || output.dim() > 3 || output.size(0) != clips.size(0) || output.numel() == 0) {
      fail<InputError>("{}: gives the shape {} for {}; expected [batch, D] or [batch, time, D]", file_,
                       output.sizes().vec(), counted(clips.size(0), "clip"));
    }
    const at::Tensor frames = output.dim() == 2 ? output.unsqueeze(1) : output;
    return {{.pooled = frames.mean(1), .frames = frames, .tokens = frames.unsqueeze(2).unsqueeze(2)}};
  }

 private:
  at::Tensor run(const at::Tensor& input, at::ScalarType type) const {
    try {
      return program_(input, type);
    } catch (const std::exception& error) {
      blame_program(error, fmt::format("{}: fails on an input of shape {}, which the model's frames, crop "
                                       "and batch_size set",
                                       file_, input.sizes().vec()));
    }
  }

  std::string file_;
  Program program_;
};

template <LoadProgram Load>
Architecture program_architecture(const std::string& name, nn::Contents contents) {
  const auto build = [](nn::WeightReader& reader) {
    const std::string file = reader.checkpoint()->files.at(0);
    const auto load = [file](c10::Device device) {
      return std::make_shared<ProgramBackbone>(file, Load, device);
    };
    return NetworkDefinition{.traits = Model::Traits{.is_exported = true, .has_feature_maps = false},
                             .load_program = load};
  };
  return {.name = name, .contents = contents, .layouts = {{.name = name}}, .build = build};
}

}  // namespace

Architecture torchscript_architecture() {
  return program_architecture<load_torchscript>("torchscript", nn::Contents::torchscript);
}

Architecture aoti_architecture() { return program_architecture<load_aoti>("aoti", nn::Contents::aoti); }

}  // namespace reelmark::models
