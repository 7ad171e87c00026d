#include "cotracker_transformer.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "cotracker_sizes.hpp"

namespace reelmark::cotracker {
namespace {

at::Tensor plain_norm(const at::Tensor& x) { return at::layer_norm(x, {token_width}, {}, {}, 1e-6); }

at::Tensor by_head(const at::Tensor& x) { return x.unflatten(2, {heads, -1}).transpose(1, 2); }

}  // namespace

Transformer::Block::Block(Parameters& weights, const std::string& name, Kind kind) : kind_(kind) {
  if (kind == Kind::cross)
    context_norm_ = LayerNorm::take(weights, name + ".norm_context", token_width, 1e-5);
  const std::string attention = name + (kind == Kind::cross ? ".cross_attn" : ".attn");
  query_ = Linear::take(weights, attention + ".to_q", token_width, token_width);
  key_value_ = Linear::take(weights, attention + ".to_kv", 2 * token_width, token_width);
  projection_ = Linear::take(weights, attention + ".to_out", token_width, token_width);
  expand_ = Linear::take(weights, name + ".mlp.fc1", mlp_width, token_width);
  contract_ = Linear::take(weights, name + ".mlp.fc2", token_width, mlp_width);
}

void Transformer::Block::prepare(const at::TensorOptions& options) {
  if (kind_ == Kind::cross) {
    context_norm_.prepare(options);
    key_value_.prepare(options);
  } else {
    query_ = {.weight = at::cat({query_.weight, key_value_.weight}),
              .bias = at::cat({query_.bias, key_value_.bias})};
    key_value_ = {};
  }
  for (Linear* linear : {&query_, &projection_, &expand_, &contract_}) linear->prepare(options);
}

at::Tensor Transformer::Block::attended(const at::Tensor& x, const at::Tensor& context) const {
  const at::Tensor queries = query_(plain_norm(x));
  if (kind_ == Kind::self) return ops::self_attention(queries, heads);
  const std::vector<at::Tensor> halves = key_value_(context_norm_(context)).chunk(2, -1);
  return at::scaled_dot_product_attention(by_head(queries), by_head(halves[0]), by_head(halves[1]))
      .transpose(1, 2)
      .flatten(2);
}

at::Tensor Transformer::Block::operator()(const at::Tensor& x, const at::Tensor& context) const {
  const at::Tensor y = projection_(attended(x, context), {.residual = x});
  at::Tensor hidden = expand_(plain_norm(y));
  return contract_(at::gelu_(hidden, "tanh"), {.residual = y});
}

// The key is spelt as the authors spell it.
Transformer::Transformer(Parameters& weights)
    : virtual_tracks_(weights.take("updateformer.virual_tracks", {1, virtual_tracks, 1, token_width},
                                   Parameters::Init::lecun)) {
  for (std::int64_t index = 0; index < depth; ++index) {
    const auto block = [&](const char* name, Block::Kind kind) {
      return Block(weights, fmt::format("updateformer.{}_blocks.{}", name, index), kind);
    };
    layers_.push_back({.along_time = block("time", Block::Kind::self),
                       .gather = block("space_virtual2point", Block::Kind::cross),
                       .among_virtual = block("space_virtual", Block::Kind::self),
                       .scatter = block("space_point2virtual", Block::Kind::cross)});
  }
}

void Transformer::prepare(const at::TensorOptions& options) {
  virtual_tracks_ = ops::placed(virtual_tracks_[0], options);
  for (Layer& layer : layers_) {
    for (Block* block : {&layer.along_time, &layer.gather, &layer.among_virtual, &layer.scatter}) {
      block->prepare(options);
    }
  }
}

at::Tensor Transformer::operator()(const at::Tensor& real, std::int64_t chunk) const {
  const std::int64_t points = real.size(0);
  const std::int64_t frames = real.size(1);
  const at::Tensor tokens = at::cat({real, virtual_tracks_.expand({-1, frames, -1})});
  for (const Layer& layer : layers_) {
    in_chunks(tokens.size(0), frames, chunk, [&](std::int64_t start, std::int64_t end) {
      const at::Tensor tracks = tokens.slice(0, start, end);
      tracks.copy_(layer.along_time(tracks));
    });
    in_chunks(frames, tokens.size(0), chunk, [&](std::int64_t start, std::int64_t end) {
      const at::Tensor by_frame = tokens.slice(1, start, end).transpose(0, 1);
      const at::Tensor own = by_frame.slice(1, 0, points).contiguous();
      const at::Tensor shared = layer.among_virtual(layer.gather(by_frame.slice(1, points), own));
      by_frame.slice(1, 0, points).copy_(layer.scatter(own, shared));
      by_frame.slice(1, points).copy_(shared);
    });
  }
  return tokens.slice(0, 0, points);
}

}  // namespace reelmark::cotracker
