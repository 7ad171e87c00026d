#include <ATen/ATen.h>

#include "nn/autograd.hpp"
#include "nn/ops/ops.hpp"
#include "nn/packing.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {
namespace {

constexpr double quick_gelu_slope = 1.702;

at::Tensor flattened(const at::Tensor& weight) {
  return weight.dim() == 2 ? weight : weight.movedim(1, -1).flatten(1);
}

// cuBLASLt fuses only the tanh form of GELU. Using it for the exact form changes a real network's features by
// several times fp16's rounding error, so that is done only in bf16.
bool gelu_fits_in_product(const at::Tensor& x, const Epilogue& epilogue) {
  if (x.is_cpu() || epilogue.residual.defined()) return false;
  return epilogue.activation == Activation::gelu_tanh ||
         (epilogue.activation == Activation::gelu && x.scalar_type() == at::kBFloat16);
}

at::Tensor packed_linear(const PackedLayer& layer, const at::Tensor& x, const Epilogue& epilogue) {
  if (layer.for_cpu_kernel) return by_dense_kernel(layer, x, x.sizes().vec(), epilogue);
  const auto reference = [&] { return apply_epilogue(at::linear(x, layer.weight, layer.bias), epilogue); };
  const auto fused = [&] {
    return at::_addmm_activation(layer.bias, x.flatten(0, -2), layer.weight.t(), 1, 1, /*use_gelu=*/true)
        .unflatten(0, x.sizes().slice(0, x.dim() - 1));
  };
  if (!gelu_fits_in_product(x, epilogue)) return reference();
  const Shape shape{x, {layer.weight.size(0), layer.weight.size(1)}};
  return passes_self_check("GELU in the product", shape, reference, fused) ? fused() : reference();
}

// The layer's matrix, from what `get` gives for the name of each of its parts.
template <class Get>
at::Tensor joined_matrix(const Linear& layer, const Get& get) {
  std::vector parts = {flattened(get(layer.weight))};
  for (const std::string& name : layer.more_weights) parts.push_back(get(name));
  return parts.size() == 1 ? parts[0] : at::cat(parts);
}

}  // namespace

at::Tensor apply_epilogue(at::Tensor output, const Epilogue& epilogue) {
  if (const at::Tensor& residual = epilogue.residual; residual.defined()) {
    const bool in_place = !output.requires_grad() && output.scalar_type() == residual.scalar_type();
    output = in_place ? output.add_(residual) : residual + output;
  }
  const bool in_place = !output.requires_grad();
  switch (epilogue.activation) {
    case Activation::none:
      break;
    case Activation::relu:
      return in_place ? output.relu_() : output.relu();
    case Activation::gelu:
      return in_place ? at::gelu_(output) : at::gelu(output);
    case Activation::gelu_tanh:
      return in_place ? at::gelu_(output, "tanh") : at::gelu(output, "tanh");
    case Activation::quick_gelu: {
      const at::Tensor gate = (output * quick_gelu_slope).sigmoid_();
      return in_place ? output.mul_(gate) : output * gate;
    }
    case Activation::swiglu: {
      const std::vector<at::Tensor> halves = output.chunk(2, -1);
      return in_place ? at::silu(halves[0]).mul_(halves[1]) : at::silu(halves[0]) * halves[1];
    }
  }
  return output;
}

at::Tensor matrix_of(const Params& params, const Linear& layer) {
  return joined_matrix(layer, [&](const std::string& name) { return params[name]; });
}

at::Tensor bias_of(const Params& params, const Linear& layer) {
  if (layer.biases.empty()) return {};
  std::vector<at::Tensor> parts;
  for (const std::string& name : layer.biases)
    parts.push_back(name.empty() ? at::zeros_like(params[layer.biases[0]]) : params[name]);
  const at::Tensor bias = parts.size() == 1 ? parts[0] : at::cat(parts);
  return layer.bias_mask.empty() ? bias : bias * params[layer.bias_mask];
}

PackedLayer packed(const Params& stored, const Linear& layer, const at::TensorOptions& options,
                   bool in_bf16) {
  at::Tensor weight = matrix_of(stored, layer);
  at::Tensor bias = layer.biases.empty() ? at::zeros({weight.size(0)}) : bias_of(stored, layer);
  if (!layer.scale.empty()) {
    weight = weight * stored[layer.scale].unsqueeze(1);
    bias = bias * stored[layer.scale];
  }
  bias = placed(bias, options);
  if (!ops::uses_kernels(options)) return {.weight = placed(weight, options), .bias = bias};
  return packed_for_dense(weight, bias, in_bf16);
}

at::Tensor linear(const Context& context, const Linear& layer, const at::Tensor& x,
                  const Epilogue& epilogue) {
  const at::Tensor input = x.to(context.type);
  if (const PackedLayer* frozen = context.params.packed(layer.weight))
    return packed_linear(*frozen, input, epilogue);
  const at::Tensor bias = bias_of(context.params, layer);
  at::Tensor output =
      at::linear(input, joined_matrix(layer, std::bind_front(cast_weight, std::cref(context))),
                 bias.defined() ? bias.to(context.type) : bias);
  if (!layer.scale.empty()) output = output * context.params[layer.scale];
  return apply_epilogue(std::move(output), epilogue);
}

}  // namespace reelmark::nn
