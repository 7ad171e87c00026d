#include "models/cotracker_layers.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace reelmark::models::cotracker {
namespace {

// ATen's instance norm would move the channels first.
at::Tensor instance_normed(const nn::Context& context, const nn::Convolution& layer, const at::Tensor& x) {
  const at::Tensor y = nn::convolution(context, layer, x);
  y.sub_(y.mean({1, 2}, true));
  return y.mul_((y * y).mean({1, 2}, true).add_(1e-5).rsqrt_());
}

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

at::Tensor Encoder::Block::operator()(const nn::Context& context, const at::Tensor& x) const {
  const at::Tensor y = instance_normed(context, second, instance_normed(context, first, x).relu_()).relu_();
  return y.add_(shortcut ? instance_normed(context, *shortcut, x) : x).relu_();
}

Encoder::Encoder(nn::WeightReader& reader, nn::WeightList& weights) {
  const auto take = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs,
                        std::int64_t kernel, std::int64_t stride = 1) {
    const nn::Convolution layer{.name = name, .stride = stride, .takes_pixels = inputs == 3};
    weights.add({.name = name + ".weight",
                 .pieces = {reader.take(name + ".weight", {outputs, inputs, kernel, kernel}, nn::Fill::he)}});
    weights.add(
        {.name = name + ".bias", .pieces = {reader.take(name + ".bias", {outputs}, nn::Fill::zeros)}});
    weights.pack(layer);
    return layer;
  };
  stem_ = take("fnet.conv1", stage_widths[0], 3, 7, 2);
  join_ = take("fnet.conv2", 2 * feature_width, joined_width, 3);
  output_ = take("fnet.conv3", feature_width, 2 * feature_width, 1);
  std::int64_t inputs = stage_widths[0];
  for (std::size_t index = 0; index < 2 * stage_widths.size(); ++index) {
    const std::string name = fmt::format("fnet.layer{}.{}.", index / 2 + 1, index % 2);
    const std::int64_t width = stage_widths[index / 2];
    const bool halves = index > 0 && index % 2 == 0;
    Block block{.first = take(name + "conv1", width, inputs, 3, halves ? 2 : 1),
                .second = take(name + "conv2", width, width, 3)};
    if (halves) block.shortcut = take(name + "downsample.0", width, inputs, 1, 2);
    blocks_.push_back(std::move(block));
    inputs = width;
  }
}

at::Tensor Encoder::operator()(const nn::Context& context, const at::Tensor& frames) const {
  const std::array<std::int64_t, 2> size = {frames.size(1) / feature_stride, frames.size(2) / feature_stride};
  at::Tensor x = instance_normed(context, stem_, frames / 127.5 - 1).relu_();
  std::vector<at::Tensor> stages;
  for (std::size_t index = 0; index < blocks_.size(); index += 2) {
    x = blocks_[index + 1](context, blocks_[index](context, x));
    stages.push_back(at::upsample_bilinear2d(x.permute({0, 3, 1, 2}), size, true).permute({0, 2, 3, 1}));
  }
  return nn::convolution(context, output_, instance_normed(context, join_, at::cat(stages, 3)).relu_());
}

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

}  // namespace reelmark::models::cotracker
