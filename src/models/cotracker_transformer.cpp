#include "models/cotracker_layers.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>


namespace reelmark::cotracker {
namespace {

enum class Attends : std::uint8_t { to_itself, to_others };

nn::Block take_tracker_block(nn::WeightReader& reader, nn::WeightList& weights, const std::string& name,
                             Attends attends) {
  LayerReader layers(reader, weights);
  const auto linear = [&](const std::string& part, std::int64_t outputs, std::int64_t inputs) {
    return layers.linear({name + part, name + part}, outputs, inputs);
  };
  // These norms have no weights of their own.
  nn::Block block{.attention = {.heads = heads, .norm = layers.fresh_norm(name + "norm1", token_width, 1e-6)},
                  .mlp = {.norm = layers.fresh_norm(name + "norm2", token_width, 1e-6),
                          .expand = linear("mlp.fc1", mlp_width, token_width),
                          .contract = linear("mlp.fc2", token_width, mlp_width),
                          .activation = nn::Activation::gelu_tanh}};
  nn::Attention& attention = block.attention;
  if (attends == Attends::to_others) {
    attention.cross = {.norm = layers.norm({name + "norm_context", name + "norm_context"}, token_width, 1e-5),
                       .key_value = linear("cross_attn.to_kv", 2 * token_width, token_width)};
    attention.qkv = linear("cross_attn.to_q", token_width, token_width);
    attention.projection = linear("cross_attn.to_out", token_width, token_width);
    return block;
  }
  attention.qkv = layers.qkv({name, name}, {},
                             {.qkv_weights = {"attn.to_q.weight", "attn.to_kv.weight"},
                              .qkv_biases = {"attn.to_q.bias", "attn.to_kv.bias"}},
                             token_width);
  weights.pack(attention.qkv);
  attention.projection = linear("attn.to_out", token_width, token_width);
  return block;
}

}  // namespace

Transformer::Transformer(nn::WeightReader& reader, nn::WeightList& weights) {
  // The key is spelt as the authors spell it.
  virtual_tracks_ = LayerReader(reader, weights)
                        .vector({"virtual_tracks", "updateformer.virual_tracks"},
                                {1, virtual_tracks, 1, token_width}, nn::Fill::lecun);
  for (std::int64_t index = 0; index < depth; ++index) {
    const auto block = [&](const char* name, Attends attends) {
      return take_tracker_block(reader, weights, fmt::format("updateformer.{}_blocks.{}.", name, index),
                                attends);
    };
    layers_.push_back({.along_time = block("time", Attends::to_itself),
                       .gather = block("space_virtual2point", Attends::to_others),
                       .among_virtual = block("space_virtual", Attends::to_itself),
                       .scatter = block("space_point2virtual", Attends::to_others)});
  }
}

at::Tensor Transformer::operator()(const nn::Context& context, const at::Tensor& real,
                                   std::int64_t chunk) const {
  const auto apply = [&](const nn::Block& block, const at::Tensor& x, const at::Tensor& others = {}) {
    nn::ResidualStream stream(x);
    nn::apply_block(context, block, stream, {.others = others});
    return at::Tensor(stream.values());
  };
  const std::int64_t points = real.size(0);
  const std::int64_t frames = real.size(1);
  const at::Tensor tokens = at::cat({real, context.params[virtual_tracks_][0].expand({-1, frames, -1})});
  for (const Layer& layer : layers_) {
    in_chunks(tokens.size(0), frames, chunk, [&](std::int64_t start, std::int64_t end) {
      const at::Tensor tracks = tokens.slice(0, start, end);
      tracks.copy_(apply(layer.along_time, tracks));
    });
    in_chunks(frames, tokens.size(0), chunk, [&](std::int64_t start, std::int64_t end) {
      const at::Tensor by_frame = tokens.slice(1, start, end).transpose(0, 1);
      const at::Tensor own = by_frame.slice(1, 0, points).contiguous();
      const at::Tensor shared =
          apply(layer.among_virtual, apply(layer.gather, by_frame.slice(1, points), own));
      by_frame.slice(1, 0, points).copy_(apply(layer.scatter, own, shared));
      by_frame.slice(1, points).copy_(shared);
    });
  }
  return tokens.slice(0, 0, points);
}

}  // namespace reelmark::cotracker
