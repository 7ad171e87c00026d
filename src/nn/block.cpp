#include "nn/block.hpp"

#include <ATen/ATen.h>

#include <utility>

#include "nn/attention.hpp"
#include "nn/kernels.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {

at::Tensor layer_norm(const Context& context, const Norm& norm, const at::Tensor& x) {
  const at::Tensor& gain = context.params[norm.name + ".weight"];
  return at::layer_norm(x.to(gain.scalar_type()), gain.sizes(), gain, context.params[norm.name + ".bias"],
                        norm.epsilon);
}

void ResidualStream::add(const Context& context, const Linear& layer, const at::Tensor& x,
                         const at::Tensor& factor) {
  const at::Tensor before = values();
  if (factor.defined()) {
    values_ = at::addcmul(before, linear(context, layer, x), factor);
  } else if (context.params.frozen() && !x.is_cpu() && gpu::takes_width(before.size(-1))) {
    pending_ = linear(context, layer, x);
  } else {
    values_ = linear(context, layer, x, {.residual = before});
  }
}

const at::Tensor& ResidualStream::values() {
  if (pending_.defined()) values_ = values_ + std::exchange(pending_, {});
  return values_;
}

at::Tensor ResidualStream::normed(const Context& context, const Norm& norm) {
  const auto plain = [&](const at::Tensor& sum) { return layer_norm(context, norm, sum).to(context.type); };
  if (!pending_.defined()) return plain(values_);
  const auto kernel = [&] {
    return gpu::add_norm(values_, pending_, context.params[norm.name + ".weight"],
                         context.params[norm.name + ".bias"], norm.epsilon);
  };
  // The kernel computes the norm from the sums that it wrote, so checking the norm checks both outputs.
  const auto reference = [&] { return plain(values_ + pending_); };
  const auto fast = [&] { return std::get<1>(kernel()); };
  if (!passes_self_check("the add-and-norm kernel", {pending_.flatten(0, -2), {}}, reference, fast))
    return plain(values());
  at::Tensor result;
  std::tie(values_, result) = kernel();
  pending_.reset();
  return result;
}

void add_attention(const Context& context, const Attention& layer, ResidualStream& stream,
                   const AttentionInputs& inputs, const at::Tensor& factor) {
  at::Tensor x = linear(context, layer.qkv, stream.normed(context, layer.norm));
  if (layer.cross) {
    const std::vector<at::Tensor> halves =
        linear(context, layer.cross->key_value, layer_norm(context, layer.cross->norm, inputs.others))
            .chunk(2, -1);
    x = attention(context, x, halves[0], halves[1], layer.heads, inputs.mask);
  } else {
    if (inputs.rotary.defined()) x = rotated(context, x, inputs.rotary);
    x = self_attention(context, x, layer.heads, inputs.mask);
  }
  stream.add(context, layer.projection, x, factor);
}

at::Tensor mlp_hidden(const Context& context, const Mlp& layer, ResidualStream& stream) {
  return linear(context, layer.expand, stream.normed(context, layer.norm), {.activation = layer.activation});
}

void add_mlp(const Context& context, const Mlp& layer, ResidualStream& stream, const at::Tensor& factor) {
  stream.add(context, layer.contract, mlp_hidden(context, layer, stream), factor);
}

std::vector<PathFactors> drop_paths(const Training& training, std::int64_t depth, const at::Tensor& tokens) {
  std::vector<PathFactors> factors(depth);
  if (training.drop_path <= 0) return factors;
  const at::Tensor kept = 1 - at::linspace(0, training.drop_path, depth, at::kFloat).view({-1, 1, 1, 1, 1});
  const at::Tensor draws = at::rand({depth, 2, tokens.size(0), 1, 1}, training.generator, at::kFloat);
  // Kept paths are scaled up, so that the expected value stays the same.
  const at::Tensor all =
      at::where(draws < kept, 1 / kept, 0).to(tokens.device(), at::kFloat, /*non_blocking=*/true);
  for (std::int64_t i = 1; i < depth; ++i) factors[i] = {.attention = all[i][0], .mlp = all[i][1]};
  return factors;
}

void apply_block(const Context& context, const Block& block, ResidualStream& stream,
                 const AttentionInputs& inputs, const PathFactors& factors) {
  add_attention(context, block.attention, stream, inputs, factors.attention);
  add_mlp(context, block.mlp, stream, factors.mlp);
}

}  // namespace reelmark::nn
