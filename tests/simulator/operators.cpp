#include "simulator/operators.hpp"

#include <torch/library.h>

#include "simulator/call.hpp"
#include "simulator/emulations.hpp"
#include "simulator/memory.hpp"
#include "simulator/report.hpp"

namespace reelmark::simulator {
namespace {

constexpr const char* attention_name = "aten::scaled_dot_product_attention";

// ATen would split these up by asking for cuDNN, or for CUDA's own kernels.
bool is_taken_whole(const std::string& name) {
  return name == "aten::copy_" || name == "aten::convolution" || name == "aten::_convolution" ||
         name == "aten::convolution_backward" || name == attention_name;
}

// Attention is one operator, as on a GPU, unless autograd needs its parts.
void attention_with_autograd(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto needs_gradient = [](const c10::IValue& value) {
    return value.isTensor() && value.toTensor().defined() && value.toTensor().requires_grad();
  };
  if (c10::GradMode::is_enabled() &&
      std::ranges::any_of(torch::jit::last(*stack, op.schema().arguments().size()), needs_gradient)) {
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
  } else {
    call_on_gpu(op, stack);
  }
}

void record_tensor_stream(const c10::OperatorHandle& /*op*/, torch::jit::Stack* stack) {
  const c10::Stream stream = torch::jit::pop(*stack).toStream();
  record_stream(torch::jit::pop(*stack).toTensor().storage().data_ptr(), stream);
}

// Serves the operators that are registered later, as the program's own may be.
void any_other_operator(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  if (!op.hasKernelForDispatchKey(c10::DispatchKey::CPU))
    refuse(op.schema().name() + " has no CPU kernel, and is not emulated");
  call_on_gpu(op, stack);
}

torch::Library& lasting_library(const char* name_space, c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, name_space, key, __FILE__, __LINE__);
}

}  // namespace

void register_operators() {
  using torch::CppFunction;
  torch::Library& aten = lasting_library("aten", c10::DispatchKey::CUDA);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  // The fallback alone would not do, since ATen's composite kernels come before it.
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::") || op->hasKernelForDispatchKey(c10::DispatchKey::CUDA))
      continue;
    const bool is_special =
        name.overload_name.empty() && (is_taken_whole(name.name) || emulations().contains(name.name));
    if (is_special || op->hasKernelForDispatchKey(c10::DispatchKey::CPU))
      aten.impl(c10::toString(name).c_str(), CppFunction::makeFromBoxedFunction<&call_on_gpu>());
  }
  aten.impl("record_stream", CppFunction::makeFromBoxedFunction<&record_tensor_stream>());
  lasting_library("aten", c10::DispatchKey::AutogradCUDA)
      .impl(attention_name, CppFunction::makeFromBoxedFunction<&attention_with_autograd>());
  lasting_library("_", c10::DispatchKey::CUDA)
      .fallback(CppFunction::makeFromBoxedFunction<&any_other_operator>());
}

}  // namespace reelmark::simulator
