#include "models/cotracker.hpp"

#include <ATen/ATen.h>

namespace reelmark::models::cotracker {
namespace {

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
  for (const std::int64_t axis : {0, 1}) {
    window = at::lerp(window.slice(axis - 3, 0, -1), window.slice(axis - 3, 1), fractions.select(-4, axis));
  }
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
  for (std::int64_t level = 0; level < levels; ++level) {
    templates.push_back(patches(pyramid[level], origin_frames, origins / (1 << level)));
  }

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
