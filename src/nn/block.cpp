#include "nn/block.hpp"

#include <ATen/ATen.h>

#include <utility>

#include "nn/autograd.hpp"
#include "nn/kernels.hpp"
#include "nn/self_check.hpp"

namespace reelmark::nn {
namespace {

at::Tensor with_qk_norms(const Context& context, const std::array<Norm, 2>& norms, const at::Tensor& qkv) {
  std::vector<at::Tensor> parts = qkv.chunk(3, -1);
  for (std::size_t i = 0; i < norms.size(); ++i)
    parts[i] = layer_norm(context, norms.at(i), parts[i]).to(qkv.scalar_type());
  return at::cat(parts, -1);
}

}  // namespace

at::Tensor layer_norm(const Context& context, const Norm& norm, const at::Tensor& x) {
  const at::Tensor& gain = context.params[norm.name + ".weight"];
  if (norm.is_rms) return at::rms_norm(x.to(gain.scalar_type()), gain.sizes(), gain, norm.epsilon);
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
                         norm.is_rms ? std::nullopt : std::optional(context.params[norm.name + ".bias"]),
                         norm.epsilon);
  };
  // The kernel computes the norm from the sums that it wrote, so checking the norm checks both outputs.
  const auto reference = [&] { return plain(values_ + pending_); };
  const auto fast = [&] { return std::get<1>(kernel()); };
  if (!passes_self_check("the add-and-norm kernel", {pending_.flatten(0, -2), {norm.is_rms ? 1 : 0}},
                         reference, fast))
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
    if (layer.qk_norms) x = with_qk_norms(context, *layer.qk_norms, x);
    if (inputs.rotary.table.defined()) x = rotated(context, x, inputs.rotary);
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
  const at::Tensor all = training.drawer(
      [rate = training.drop_path, depth, batch = tokens.size(0)](const at::Generator& generator) {
        const at::Tensor kept = 1 - at::linspace(0, rate, depth, at::kFloat).view({-1, 1, 1, 1, 1});
        // Kept paths are scaled up, so that the expected value stays the same.
        return at::where(at::rand({depth, 2, batch, 1, 1}, generator, at::kFloat) < kept, 1 / kept, 0);
      });
  for (std::int64_t i = 1; i < depth; ++i) factors[i] = {.attention = all[i][0], .mlp = all[i][1]};
  return factors;
}

void apply_block(const Context& context, const Block& block, ResidualStream& stream,
                 const AttentionInputs& inputs, const PathFactors& factors) {
  add_attention(context, block.attention, stream, inputs, factors.attention);
  add_mlp(context, block.mlp, stream, factors.mlp);
}

std::size_t blocks_to_recompute(const Context& context, std::span<const Block> blocks,
                                ResidualStream& stream) {
  if (blocks.empty() || !stream.values().requires_grad()) return 0;
  const at::Tensor& tokens = stream.values();
  const auto width = static_cast<double>(tokens.size(-1));
  const auto hidden = static_cast<double>(context.params[blocks[0].mlp.expand.weight].size(0));
  const auto input_bytes = static_cast<double>(tokens.nbytes());
  // A block keeps the inputs of its two norms. In the context's type it keeps their outputs, the queries,
  // keys and values, what they give, both branches, and the hidden layer before and after its activation.
  const double block_bytes =
      2 * input_bytes +
      static_cast<double>(tokens.numel() * c10::elementSize(context.type)) * (8 + 2 * hidden / width);
  const double excess = block_bytes * static_cast<double>(blocks.size()) -
                        static_cast<double>(context.training.activation_bytes);
  return static_cast<std::size_t>(
      std::clamp(std::ceil(excess / (block_bytes - input_bytes)), 0.0, static_cast<double>(blocks.size())));
}

void apply_blocks(const Context& context, std::span<const Block> blocks, ResidualStream& stream,
                  const AttentionInputs& inputs, std::span<const PathFactors> factors) {
  const std::size_t recomputed = blocks_to_recompute(context, blocks, stream);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (i >= recomputed) {
      apply_block(context, blocks[i], stream, inputs, factors[i]);
      continue;
    }
    const auto apply = [context, block = blocks[i], inputs, paths = factors[i]](const at::Tensor& tokens) {
      ResidualStream own(tokens);
      apply_block(context, block, own, inputs, paths);
      return own.values();
    };
    stream = ResidualStream(checkpointed(apply, stream.values()));
  }
}

}  // namespace reelmark::nn
