#include "simulator/arithmetic.hpp"

#include <ATen/ATen.h>

#include "simulator/boxed.hpp"
#include "simulator/emulations.hpp"
#include "simulator/report.hpp"

namespace reelmark::simulator {
namespace {

// An operator that runs on tensor cores.
struct Product {
  std::vector<std::size_t> factors;  // The arguments that TF32 rounds.
  at::Float32Op tf32_flag = at::Float32Op::MATMUL;
};

const Product* product_named(const std::string& name) {
  constexpr at::Float32Op cudnn = at::Float32Op::CONV;
  static const auto& all =
      *new std::map<std::string, Product>{{"aten::mm", {{0, 1}}},
                                          {"aten::bmm", {{0, 1}}},
                                          {"aten::addmm", {{1, 2}}},
                                          {"aten::addmm_", {{1, 2}}},
                                          {"aten::baddbmm", {{1, 2}}},
                                          {"aten::baddbmm_", {{1, 2}}},
                                          {"aten::_addmm_activation", {{1, 2}}},
                                          {"aten::scaled_dot_product_attention", {}},
                                          {"aten::convolution", {{0, 1}, cudnn}},
                                          {"aten::_convolution", {{0, 1}, cudnn}},
                                          {"aten::convolution_backward", {{0, 1, 2}, cudnn}},
                                          {"aten::cudnn_convolution_relu", {{0, 1}, cudnn}},
                                          {"aten::cudnn_convolution_add_relu", {{0, 1}, cudnn}}};
  const auto found = all.find(name);
  return found != all.end() ? &found->second : nullptr;
}

std::set<at::ScalarType> floating_types(const torch::jit::Stack& values) {
  std::set<at::ScalarType> types;
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined() && value.toTensor().is_floating_point())
      types.insert(value.toTensor().scalar_type());
  }
  return types;
}

void cast_floats(torch::jit::Stack& values, at::ScalarType type) {
  for (c10::IValue& value : values) {
    change_tensors(value, [&](const at::Tensor& tensor) {
      return tensor.is_floating_point() ? tensor.to(type) : tensor;
    });
  }
}

// To the nearest number with a mantissa of 10 bits.
at::Tensor rounded_to_tf32(const at::Tensor& values) {
  constexpr int dropped = (1 << 13) - 1;
  const at::Tensor rounded =
      values.view(at::kInt).add((dropped + 1) / 2).bitwise_and_(~dropped).view(at::kFloat);
  return at::where(values.isnan(), values, rounded);
}

bool uses_tf32(const c10::FunctionSchema& schema, const Product& product, const torch::jit::Stack& values) {
  // A traced convolution keeps the flag of the process that traced it.
  if (const std::optional<int> flag = schema.argumentIndexWithName("allow_tf32"))
    return values[*flag].toBool();
  return !product.factors.empty() && !at::NoTF32Guard::should_disable_tf32() &&
         at::globalContext().float32Precision(at::Float32Backend::CUDA, product.tf32_flag) ==
             at::Float32Precision::TF32;
}

void call_kernel(const c10::OperatorHandle& op, torch::jit::Stack& values) {
  const auto emulation = emulations().find(op.schema().name());
  if (emulation != emulations().end() && op.schema().overload_name().empty()) {
    values = emulation->second(values);
  } else {
    op.callBoxed(&values);
  }
}

}  // namespace

void compute_on_host(const c10::OperatorHandle& op, torch::jit::Stack& values) {
  const std::string& name = op.schema().name();
  if (name == "aten::native_layer_norm" && floating_types(values).size() > 1)
    refuse(name + " mixes types, which only the CPU allows");
  const Product* product = product_named(name);
  // Mixed types go to the kernel as they are, for it to refuse.
  const std::set<at::ScalarType> types =
      product != nullptr ? floating_types(values) : std::set<at::ScalarType>();
  if (types.size() != 1) return call_kernel(op, values);

  const at::ScalarType type = *types.begin();
  if (type == at::kFloat && uses_tf32(op.schema(), *product, values)) {
    for (const std::size_t factor : product->factors) change_tensors(values[factor], rounded_to_tf32);
    const auto lock = lock_state();
    ++live_counters().tf32_operators;
  }
  // Tensor cores sum 16-bit products in fp32, which is also far faster on a CPU.
  const bool widens = c10::elementSize(type) == 2 && !op.schema().is_mutable();
  if (widens) cast_floats(values, at::kFloat);
  call_kernel(op, values);
  if (widens) cast_floats(values, type);
}

}  // namespace reelmark::simulator
