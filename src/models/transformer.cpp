#include "transformer.hpp"

#include <utility>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "reelmark/weights/stored_tensors.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;
using ops::placed;

void fold_scale(Linear& linear, const at::Tensor& scale) {
  if (!scale.defined()) return;
  linear.weight = linear.weight.to(at::kFloat) * scale.to(at::kFloat).unsqueeze(1);
  linear.bias = linear.bias.to(at::kFloat) * scale.to(at::kFloat);
}

}  // namespace

Linear Linear::take(Parameters& weights, const std::string& name, std::int64_t outputs, std::int64_t inputs) {
  return {.weight = weights.take(name + ".weight", {outputs, inputs}, Init::lecun),
          .bias = weights.take(name + ".bias", {outputs}, Init::zeros)};
}

void Linear::prepare(const at::TensorOptions& options) {
  layer = ops::Linear(std::exchange(weight, {}), std::exchange(bias, {}), options);
}

LayerNorm LayerNorm::take(Parameters& weights, const std::string& name, std::int64_t width, double epsilon) {
  return {.weight = weights.take(name + ".weight", {width}, Init::ones),
          .bias = weights.take(name + ".bias", {width}, Init::zeros),
          .epsilon = epsilon};
}

void LayerNorm::prepare(const at::TensorOptions& options) {
  weight = placed(weight, options);
  bias = placed(bias, options);
}

at::Tensor LayerNorm::operator()(const at::Tensor& x) const {
  return at::layer_norm(x.to(weight.scalar_type()), weight.sizes(), weight, bias, epsilon);
}

PatchEmbedding::PatchEmbedding(const at::Tensor& weight, const at::Tensor& bias)
    : projection_{.weight = weight, .bias = bias}, tubelet_(weight.size(2)), patch_(weight.size(3)) {}

void PatchEmbedding::prepare(const at::TensorOptions& options) {
  projection_.weight = patch_matrix(projection_.weight);
  projection_.prepare(options);
}

at::Tensor PatchEmbedding::operator()(const at::Tensor& clips) const {
  return projection_(patches_of(clips, tubelet_, patch_));
}

at::Tensor patches_of(at::Tensor clips, std::int64_t tubelet, std::int64_t patch) {
  while (clips.size(1) % tubelet != 0) clips = at::cat({clips, clips.slice(1, -1)}, 1);
  const std::int64_t rows = clips.size(2) / patch;
  const std::int64_t columns = clips.size(3) / patch;
  const at::Tensor patches = clips.slice(2, 0, rows * patch)
                                 .slice(3, 0, columns * patch)
                                 .reshape({clips.size(0), -1, tubelet, rows, patch, columns, patch * 3})
                                 .permute({0, 1, 3, 5, 2, 4, 6});
  return patches.flatten(4).contiguous();
}

at::Tensor patch_matrix(const at::Tensor& kernel) { return kernel.permute({0, 2, 3, 4, 1}).flatten(1); }

void TransformerBlock::take_query_and_value_biases(Parameters& weights, const std::string& name,
                                                   std::int64_t width) {
  qkv_biases = {weights.take(name + ".q_bias", {width}, Init::zeros), at::zeros({width}),
                weights.take(name + ".v_bias", {width}, Init::zeros)};
}

void TransformerBlock::take_separate_qkv(Parameters& weights, const std::string& name, std::int64_t width) {
  const bool biased = weights.flag("qkv_bias", weights.config().flag_or("qv_bias", true));
  const bool two_biases = weights.has(name + ".q_bias") || weights.has(name + ".v_bias");
  for (const char* part : {".query", ".key", ".value"}) {
    qkv_weights.push_back(weights.take(name + part + ".weight", {width, width}, Init::lecun));
    qkv_biases.push_back(biased && !two_biases ? weights.take(name + part + ".bias", {width}, Init::zeros)
                                               : at::zeros({width}));
  }
  if (two_biases) take_query_and_value_biases(weights, name, width);
}

void TransformerBlock::prepare(const at::TensorOptions& options, bool first_only) {
  const at::Tensor stored = expand.weight;
  qkv = {.weight = at::cat(std::exchange(qkv_weights, {})), .bias = at::cat(std::exchange(qkv_biases, {}))};
  if (first_only) {
    const at::TensorOptions single = options.dtype(at::kFloat);  // 16 bits would round the scores.
    qkv = {.weight = placed(qkv.weight, single), .bias = placed(qkv.bias, single)};
  } else {
    qkv.prepare(options);
  }
  fold_scale(projection, attention_scale);
  fold_scale(contract, mlp_scale);
  for (Linear* linear : {&projection, &expand, &contract}) linear->prepare(options);
  attention_norm.prepare(options);
  mlp_norm.prepare(options);
  release_pages(stored);
}

at::Tensor TransformerBlock::after_attention(const at::Tensor& x) const {
  return projection(ops::self_attention(qkv(attention_norm(x)), heads), {.residual = x});
}

at::Tensor TransformerBlock::hidden(const at::Tensor& y) const {
  if (quick_gelu) {
    const at::Tensor expanded = expand(mlp_norm(y));
    return expanded.mul_((expanded * quick_gelu_slope).sigmoid_());
  }
  if (!swiglu) return expand(mlp_norm(y), {.activate = true});
  const std::vector<at::Tensor> halves = expand(mlp_norm(y)).chunk(2, -1);
  return at::silu(halves[0]).mul_(halves[1]);
}

at::Tensor TransformerBlock::operator()(const at::Tensor& x) const {
  const at::Tensor y = after_attention(x);
  return contract(hidden(y), {.residual = y});
}

// No token's key or value is computed: the query goes back through the key weights to meet the tokens
// themselves, and only their weighted mean goes through the value weights. A key bias cancels in the softmax.
at::Tensor TransformerBlock::first_token(const at::Tensor& x) const {
  const at::Tensor tokens = attention_norm(x).to(at::kFloat);
  const std::vector<at::Tensor> weights = qkv.weight.chunk(3);
  const std::vector<at::Tensor> biases = qkv.bias.chunk(3);
  const auto by_head = [&](const at::Tensor& values, int axis) {
    return values.unflatten(axis, {heads, -1});
  };
  const at::Tensor query = by_head(at::linear(tokens.select(1, 0), weights[0], biases[0]), 1);
  const at::Tensor probe =
      at::einsum("bhc,hcd->bhd", {query / std::sqrt(query.size(2)), by_head(weights[1], 0)});
  const at::Tensor mean = at::bmm(at::bmm(probe, tokens.transpose(1, 2)).softmax(-1), tokens);
  const at::Tensor attended =
      at::einsum("bhd,hcd->bhc", {mean, by_head(weights[2], 0)}).flatten(1) + biases[2];
  const at::Tensor y = projection(attended.unsqueeze(1).to(x.scalar_type()), {.residual = x.slice(1, 0, 1)});
  return contract(hidden(y), {.residual = y});
}

// The last layer is linear, so the mean can come before it.
at::Tensor TransformerBlock::means(const at::Tensor& x, std::int64_t spans, std::int64_t first) const {
  const auto mean = [&](const at::Tensor& tokens) { return tokens.unflatten(1, {spans, -1}).mean(2); };
  const at::Tensor y = after_attention(x).slice(1, first);
  return contract(mean(hidden(y))).to(at::kFloat) + mean(y.to(at::kFloat));
}

std::int64_t attention_heads(Parameters& weights, std::int64_t width, const Names& activations) {
  const Setting& config = weights.config();
  if (config.find("num_attention_heads") == nullptr && width % 64 != 0) {
    config.reject(fmt::format(
        "a width of {} does not tell the number of heads; set config.num_attention_heads", width));
  }
  // Every published size has 64 channels a head, except ViT-H.
  const std::int64_t heads = weights.size("num_attention_heads", width == 1280 ? 16 : width / 64);
  if (width % heads != 0) config.reject(fmt::format("{} heads do not divide a width of {}", heads, width));
  config.choice_or("hidden_act", activations.front(), activations);
  return heads;
}

at::Tensor PositionTables::get(const std::vector<std::int64_t>& shape,
                               const std::function<at::Tensor()>& make) const {
  const std::scoped_lock lock(mutex_);
  if (!tables_.contains(shape)) tables_.emplace(shape, make());
  return tables_.at(shape);
}

}  // namespace reelmark
