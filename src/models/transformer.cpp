#include "transformer.hpp"

#include <utility>

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace reelmark {
namespace {

using Init = Parameters::Init;

// Always a copy: the source may be a view of a file that its owner is about to replace.
at::Tensor placed(const at::Tensor& tensor, const at::TensorOptions& options) {
  return tensor.to(options, false, true).contiguous();
}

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
  weight = placed(weight, options);
  bias = placed(bias, options);
}

at::Tensor Linear::operator()(const at::Tensor& x) const { return at::linear(x, weight, bias); }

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
  projection_.weight = projection_.weight.permute({0, 2, 3, 4, 1}).flatten(1);
  projection_.prepare(options);
}

at::Tensor PatchEmbedding::operator()(at::Tensor clips) const {
  while (clips.size(1) % tubelet_ != 0) clips = at::cat({clips, clips.slice(1, -1)}, 1);
  const std::int64_t rows = clips.size(2) / patch_;
  const std::int64_t columns = clips.size(3) / patch_;
  const at::Tensor patches = clips.slice(2, 0, rows * patch_)
                                 .slice(3, 0, columns * patch_)
                                 .reshape({clips.size(0), -1, tubelet_, rows, patch_, columns, patch_ * 3})
                                 .permute({0, 1, 3, 5, 2, 4, 6});
  return projection_(patches.flatten(4).contiguous());
}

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

void TransformerBlock::prepare(const at::TensorOptions& options) {
  qkv = {.weight = at::cat(std::exchange(qkv_weights, {})), .bias = at::cat(std::exchange(qkv_biases, {}))};
  fold_scale(projection, attention_scale);
  fold_scale(contract, mlp_scale);
  for (Linear* linear : {&qkv, &projection, &expand, &contract}) linear->prepare(options);
  attention_norm.prepare(options);
  mlp_norm.prepare(options);
}

at::Tensor TransformerBlock::operator()(const at::Tensor& x, bool first_only) const {
  const std::int64_t kept = first_only ? 1 : x.size(1);
  const at::Tensor parts = qkv(attention_norm(x)).unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4});
  const at::Tensor attended =
      at::scaled_dot_product_attention(parts[0].slice(2, 0, kept), parts[1], parts[2]);
  const at::Tensor y = projection(attended.transpose(1, 2).flatten(2)).add_(x.slice(1, 0, kept));
  at::Tensor hidden = expand(mlp_norm(y));
  if (swiglu) {
    const std::vector<at::Tensor> halves = hidden.chunk(2, -1);
    hidden = at::silu(halves[0]).mul_(halves[1]);
  } else {
    at::gelu_(hidden);
  }
  return contract(hidden).add_(y);
}

std::int64_t attention_heads(Parameters& weights, std::int64_t width) {
  const Setting& config = weights.config();
  if (config.find("num_attention_heads") == nullptr && width % 64 != 0) {
    config.reject(fmt::format(
        "a width of {} does not tell the number of heads; set config.num_attention_heads", width));
  }
  // Every published size has 64 channels a head, except ViT-H.
  const std::int64_t heads = weights.size("num_attention_heads", width == 1280 ? 16 : width / 64);
  if (width % heads != 0) config.reject(fmt::format("{} heads do not divide a width of {}", heads, width));
  config.choice_or("hidden_act", "gelu", {"gelu"});
  return heads;
}

at::Tensor PositionTables::get(const std::vector<std::int64_t>& shape,
                               const std::function<at::Tensor()>& make) const {
  const std::scoped_lock lock(mutex_);
  if (!tables_.contains(shape)) tables_.emplace(shape, make());
  return tables_.at(shape);
}

}  // namespace reelmark
