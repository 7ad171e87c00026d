#include "simulator/emulations.hpp"

#include <ATen/ATen.h>

namespace reelmark::simulator {
namespace {

using torch::jit::Stack;

// `rest` is where the bias stands. The stride, padding, dilation and groups follow it.
at::Tensor convolved(const Stack& given, std::size_t rest) {
  const std::vector<std::int64_t> stride = given[rest + 1].toIntVector();
  return at::convolution(given[0].toTensor(), given[1].toTensor(), given[rest].toOptional<at::Tensor>(),
                         stride, given[rest + 2].toIntVector(), given[rest + 3].toIntVector(), false,
                         std::vector<std::int64_t>(stride.size()), given[rest + 4].toInt());
}

Stack convolution_relu(const Stack& given) { return {convolved(given, 2).relu_()}; }

Stack convolution_add_relu(const Stack& given) {
  const at::Tensor output = convolved(given, 4);
  const at::Tensor& residual = given[2].toTensor();
  TORCH_CHECK(residual.sizes() == output.sizes() && residual.dtype() == output.dtype(),
              "cuDNN adds only a tensor of the output's shape and type");
  return {output.add_(residual, given[3].toOptional<at::Scalar>().value_or(1)).relu_()};
}

// cuBLASLt's GELU is the tanh form, whereas the CPU's kernel has the exact one.
Stack addmm_activation(const Stack& given) {
  const at::Tensor product = at::addmm(given[0].toTensor(), given[1].toTensor(), given[2].toTensor(),
                                       given[3].toScalar(), given[4].toScalar());
  return {given[5].toBool() ? at::gelu(product, "tanh") : product.relu_()};
}

// Returns the output and the log-sum-exp. `options` is where the dropout stands, and is_causal follows it.
Stack fused_attention(const Stack& given, const std::optional<at::Tensor>& bias, std::size_t options) {
  const at::Tensor& query = given[0].toTensor();
  for (std::size_t i = 0; i < 3; ++i) {
    const at::Tensor& input = given[i].toTensor();
    TORCH_CHECK(input.dim() == 4 && input.dtype() == query.dtype() && input.stride(3) == 1,
                "fused attention needs inputs of one type, with four axes of which the last is contiguous");
    TORCH_CHECK(input.size(3) * input.element_size() % 16 == 0,
                "fused attention needs a head to be a multiple of 16 bytes");
  }
  const auto wide = [&](std::size_t i) { return given[i].toTensor().to(at::kFloat); };
  const auto [output, log_sum_exp] = at::_scaled_dot_product_flash_attention_for_cpu(
      wide(0), wide(1), wide(2), given[options].toDouble(), given[options + 1].toBool(),
      bias && bias->defined() ? std::optional(bias->to(at::kFloat)) : std::nullopt,
      given.back().toOptional<double>());
  // The real kernels keep a token's heads together.
  return {output.transpose(1, 2).contiguous().to(query.dtype()).transpose(1, 2), log_sum_exp};
}

// Adds the results that only the backward pass would read.
Stack attention_in_16_bits(const Stack& given, const std::optional<at::Tensor>& bias, std::size_t options) {
  TORCH_CHECK(given[0].toTensor().element_size() == 2, "this attention kernel supports only fp16 and bf16");
  Stack results = fused_attention(given, bias, options);
  torch::jit::push(results, at::Tensor(), at::Tensor(), given[0].toTensor().size(2),
                   given[1].toTensor().size(2), at::zeros({}, at::kLong), at::zeros({}, at::kLong),
                   at::Tensor());
  return results;
}

Stack flash_attention(const Stack& given) { return attention_in_16_bits(given, std::nullopt, 3); }

Stack cudnn_attention(const Stack& given) {
  return attention_in_16_bits(given, given[3].toOptional<at::Tensor>(), 5);
}

Stack efficient_attention(const Stack& given) {
  Stack results = fused_attention(given, given[3].toOptional<at::Tensor>(), 5);
  torch::jit::push(results, at::zeros({}, at::kLong), at::zeros({}, at::kLong));
  return results;
}

// On CUDA, ATen leaves it to these kernels to turn fp16 into fp32.
at::Tensor softmax_input(const Stack& given) {
  return given[2].toBool() ? given[0].toTensor().to(at::kFloat) : given[0].toTensor();
}

Stack softmax(const Stack& given) { return {at::_softmax(softmax_input(given), given[1].toInt(), false)}; }

Stack log_softmax(const Stack& given) {
  return {at::_log_softmax(softmax_input(given), given[1].toInt(), false)};
}

template <auto Kernel>
Stack softmax_backward(const Stack& given) {
  const at::Tensor& gradient = given[0].toTensor();
  return {Kernel(gradient, given[1].toTensor(), given[2].toInt(), gradient.scalar_type())
              .to(given[3].toScalarType())};
}

}  // namespace

const std::map<std::string, Emulation, std::less<>>& emulations() {
  static const auto& all = *new std::map<std::string, Emulation, std::less<>>{
      {"aten::cudnn_convolution_relu", convolution_relu},
      {"aten::cudnn_convolution_add_relu", convolution_add_relu},
      {"aten::_addmm_activation", addmm_activation},
      {"aten::_scaled_dot_product_flash_attention", flash_attention},
      {"aten::_scaled_dot_product_cudnn_attention", cudnn_attention},
      {"aten::_scaled_dot_product_efficient_attention", efficient_attention},
      {"aten::_softmax", softmax},
      {"aten::_log_softmax", log_softmax},
      {"aten::_softmax_backward_data", softmax_backward<at::_softmax_backward_data>},
      {"aten::_log_softmax_backward_data", softmax_backward<at::_log_softmax_backward_data>}};
  return all;
}

}  // namespace reelmark::simulator
