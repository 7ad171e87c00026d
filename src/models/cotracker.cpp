#include "models/cotracker.hpp"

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

constexpr const char* time_table = "time_emb";

// The patches around `positions`, [..., (x, y)], in `frames`, which broadcasts to [...], as
// [..., patch_samples, feature_width]. The x offset is the slow index.
// A patch's samples all have the same fractions, so they are blends of one window of pixels.
at::Tensor patches(const at::Tensor& level, const at::Tensor& frames, const at::Tensor& positions) {
  const std::int64_t rows = level.size(1);
  const std::int64_t columns = level.size(2);
  const at::Tensor corner = positions.floor();
  const at::Tensor lines = corner.to(at::kLong).unsqueeze(-1) +
                           at::arange(-(patch_side / 2), patch_side / 2 + 2, frames.options());
  const at::Tensor x = lines.select(-2, 0).clamp(0, columns - 1);
  const at::Tensor y = lines.select(-2, 1).clamp(0, rows - 1) + frames.unsqueeze(-1) * rows;
  at::Tensor window = at::embedding(level.flatten(0, 2), x.unsqueeze(-1) + y.unsqueeze(-2) * columns);
  const at::Tensor fractions = (positions - corner).unflatten(-1, {2, 1, 1, 1});
  for (const std::int64_t axis : {0, 1})
    window = at::lerp(window.slice(axis - 3, 0, -1), window.slice(axis - 3, 1), fractions.select(-4, axis));
  return window.flatten(-3, -2);
}

// From [points, frames, (x, y)] to the steps from the next and previous frames, with their sines and cosines.
at::Tensor motion(const at::Tensor& positions) {
  const at::Tensor steps = positions.diff(1, 1);
  // These are the features' sides at the published resolution, whatever the input's are.
  const at::Tensor relative =
      at::cat({at::constant_pad_nd(-steps, {0, 0, 0, 1}), at::constant_pad_nd(steps, {0, 0, 1, 0})}, -1) /
      at::tensor({128.0, 96.0, 128.0, 96.0}, positions.options());
  const at::Tensor octaves = at::arange(motion_octaves, positions.options()).exp2().unsqueeze(1);
  const at::Tensor angles = (relative.unsqueeze(-2) * octaves).flatten(-2);
  return at::cat({relative, angles.sin(), angles.cos()}, -1);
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

Network::Network(nn::WeightReader& reader) : encoder_(reader, weights_), transformer_(reader, weights_) {
  LayerReader layers(reader, weights_);
  const auto linear = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs) {
    return layers.linear({name, name}, outputs, inputs);
  };
  correlation_expand_ = linear("corr_mlp.fc1", correlation_hidden, correlation_width);
  correlation_contract_ = linear("corr_mlp.fc2", level_width, correlation_hidden);
  layers.vector({time_table, time_table}, {1, time_rows, input_width}, nn::Fill::zeros);
  input_ = linear("updateformer.input_transform", token_width, input_width);
  flow_head_ = linear("updateformer.flow_head", 2, token_width);
  logit_head_ = linear("updateformer.vis_conf_head", 2, token_width);
}

void Network::adjust_random_weights() {
  const std::int64_t count = input_width / 2;
  const at::Tensor rates = at::pow(10000.0, at::arange(count, at::kDouble) / -count);
  const at::Tensor angles = at::outer(at::arange(time_rows, at::kDouble), rates);
  weights_.at(time_table).pieces[0].copy_(at::cat({angles.sin(), angles.cos()}, 1));
  weights_.at(flow_head_.weight).pieces[0].mul_(0.02);  // Otherwise random tracks would leave the frame.
}

void Network::prepare(const at::TensorOptions& options, Chunks chunks) {
  options_ = options;
  chunks_ = chunks;
  context_ = std::move(weights_).freeze(options);
}

Pyramid Network::encode(std::span<const at::Tensor> frames) const {
  Pyramid pyramid;
  for (std::int64_t level = 0; level < levels; ++level) {
    const std::int64_t stride = feature_stride << level;
    pyramid.push_back(
        at::empty({std::ssize(frames), frames[0].size(0) / stride, frames[0].size(1) / stride, feature_width},
                  options_));
  }
  in_chunks(std::ssize(frames), 1, chunks_.frames, [&](std::int64_t start, std::int64_t end) {
    at::Tensor x = encoded(at::stack(at::TensorList(&frames[start], end - start)).to(options_));
    x.div_((x * x).sum(-1, true).clamp_min_(1e-12).sqrt_());
    for (std::int64_t level = 0; level < levels; ++level) {
      if (level > 0) x = at::avg_pool2d(x.permute({0, 3, 1, 2}), 2).permute({0, 2, 3, 1});
      pyramid[level].slice(0, start, end).copy_(x);
    }
  });
  return pyramid;
}

// From [points, frames, (x, y)] and [points, patch_samples, feature_width] to [points, frames, level_width].
at::Tensor Network::correlations(const at::Tensor& level, const at::Tensor& frames,
                                 const at::Tensor& positions, const at::Tensor& templates) const {
  const at::Tensor products = at::bmm(patches(level, frames, positions).flatten(1, 2), templates.mT());
  const at::Tensor hidden =
      nn::linear(*context_, correlation_expand_, products.view({positions.size(0), -1, correlation_width}),
                 {.activation = nn::Activation::gelu});
  return nn::linear(*context_, correlation_contract_, hidden);
}

at::Tensor Network::follow(const Pyramid& pyramid, const at::Tensor& queries, int iterations,
                           Direction direction) const {
  const std::int64_t points = queries.size(0);
  const std::int64_t frames = pyramid[0].size(0);
  const at::Tensor forward = at::arange(frames, options_.dtype(at::kLong));
  const at::Tensor order = direction == Direction::forward ? forward : forward.flip(0);
  const at::Tensor times =
      at::upsample_linear1d(context_->params[time_table].mT(), {frames}, false)[0].t().contiguous();

  const at::Tensor origins = queries.slice(1, 1).to(options_) / feature_stride;
  const at::Tensor origin_frames = queries.select(1, 0).to(order.options());
  std::vector<at::Tensor> templates;
  for (std::int64_t level = 0; level < levels; ++level)
    templates.push_back(patches(pyramid[level], origin_frames, origins / (1 << level)));

  const at::Tensor positions = origins.unsqueeze(1).repeat({1, frames, 1});
  const at::Tensor logits = at::zeros_like(positions);
  const at::Tensor tokens = at::empty({points, frames, token_width}, options_);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const at::Tensor motions = motion(positions);
    in_chunks(points, frames, chunks_.patches, [&](std::int64_t start, std::int64_t end) {
      const auto part = [&](const at::Tensor& all) { return all.slice(0, start, end); };
      std::vector<at::Tensor> inputs = {part(logits)};
      for (std::int64_t level = 0; level < levels; ++level) {
        inputs.push_back(
            correlations(pyramid[level], order, part(positions) / (1 << level), part(templates[level])));
      }
      inputs.push_back(part(motions));
      part(tokens).copy_(nn::linear(*context_, input_, at::cat(inputs, -1).add_(times)));
    });
    const at::Tensor updated = transformer_(*context_, tokens, chunks_.tokens);
    positions.add_(nn::linear(*context_, flow_head_, updated));
    logits.add_(nn::linear(*context_, logit_head_, updated));
  }
  return at::cat({positions * feature_stride, logits}, -1).transpose(0, 1).index_select(0, order);
}

}  // namespace reelmark::models::cotracker
