#include "models/layer_reader.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {
namespace {

using nn::Fill;
using Role = nn::Weight::Role;

Alias within(const Alias& block, const std::string& name, const std::string& key) {
  return {.name = block.name + name, .key = block.key + key};
}

// The rows of each piece of a query, key and value layer. The second of two has the key's and the value's.
std::vector<std::int64_t> qkv_rows(const Names& pieces, std::int64_t width) {
  std::vector rows(pieces.size(), width);
  if (!rows.empty()) rows.back() = width * (4 - std::ssize(rows));
  return rows;
}

// Which of a checkpoint's pieces of that layer make up each of the network's.
std::vector<std::vector<at::Tensor>> regrouped(std::vector<at::Tensor> pieces, const Names& names,
                                               std::int64_t width) {
  if (names.size() == 1) return {pieces};
  if (pieces.size() == 1) pieces = pieces[0].split_with_sizes(qkv_rows(names, width));
  std::vector<std::vector<at::Tensor>> groups;
  groups.reserve(pieces.size());
  for (const at::Tensor& piece : pieces) groups.push_back({piece});
  return groups;
}

}  // namespace

void BlockKeys::split_qkv(const std::string& query, const std::string& key, const std::string& value) {
  qkv_weights = {query + ".weight", key + ".weight", value + ".weight"};
  qkv_biases = {query + ".bias", key + ".bias", value + ".bias"};
}

void LayerReader::add(std::string name, std::vector<at::Tensor> pieces, nn::Init init, Role role) {
  weights_->add(
      {.name = std::move(name), .pieces = std::move(pieces), .init = init, .role = role, .layer = layer});
}

std::string LayerReader::vector(const Alias& alias, const std::vector<std::int64_t>& shape, Fill fill,
                                nn::Init init) {
  add(alias.name, {reader_->take(alias.key, shape, fill)}, init, Role::vector);
  return alias.name;
}

nn::Norm LayerReader::norm(const Alias& alias, std::int64_t width, double epsilon, Role role) {
  add(alias.name + ".weight", {reader_->take(alias.key + ".weight", {width}, Fill::ones)},
      nn::Init::constant(1), role);
  add(alias.name + ".bias", {reader_->take(alias.key + ".bias", {width}, Fill::zeros)}, {}, role);
  return {.name = alias.name, .epsilon = epsilon};
}

nn::Norm LayerReader::fresh_norm(const std::string& name, std::int64_t width, double epsilon, Role role) {
  add(name + ".weight", {at::ones({width})}, nn::Init::constant(1), role);
  add(name + ".bias", {at::zeros({width})}, {}, role);
  return {.name = name, .epsilon = epsilon};
}

nn::Norm LayerReader::block_norm(const Alias& alias, const BlockSizes& sizes) {
  if (!sizes.has_rms_norms) return norm(alias, sizes.width, sizes.epsilon);
  vector(within(alias, ".weight", ".weight"), {sizes.width}, Fill::ones, nn::Init::constant(1));
  return {.name = alias.name, .epsilon = sizes.epsilon, .is_rms = true};
}

std::string LayerReader::constant(const Alias& alias, const std::vector<std::int64_t>& shape,
                                  const std::function<at::Tensor()>& compute) {
  const bool is_taken = reader_->has(alias.key) || reader_->config().is_describing();
  add(alias.name,
      {is_taken ? reader_->take(alias.key, shape, Fill::zeros) : compute().to(at::kFloat).reshape(shape)},
      nn::Init::given(), Role::constant);
  return alias.name;
}

nn::Linear LayerReader::unpacked(const Alias& alias, std::int64_t outputs, std::int64_t inputs) {
  nn::Linear made = nn::Linear::named(alias.name);
  add(made.weight, {reader_->take(alias.key + ".weight", {outputs, inputs}, Fill::lecun)}, transformer_init,
      Role::matrix);
  vector({made.biases[0], alias.key + ".bias"}, {outputs}, Fill::zeros);
  return made;
}

nn::Linear LayerReader::linear(const Alias& alias, std::int64_t outputs, std::int64_t inputs,
                               std::string scale) {
  nn::Linear made = unpacked(alias, outputs, inputs);
  made.scale = std::move(scale);
  weights_->pack(made);
  return made;
}

nn::Linear LayerReader::qkv(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                            std::int64_t width) {
  std::vector<at::Tensor> pieces;
  for (const std::int64_t rows : qkv_rows(keys.qkv_weights, width))
    pieces.push_back(reader_->take(block.key + keys.qkv_weights[pieces.size()], {rows, width}, Fill::lecun));
  Names matrices;
  for (const auto& group : regrouped(std::exchange(pieces, {}), names.qkv_weights, width)) {
    matrices.push_back(block.name + names.qkv_weights.at(matrices.size()));
    add(matrices.back(), group, transformer_init, Role::matrix);
  }
  nn::Linear made{.weight = matrices[0], .more_weights = Names(matrices.begin() + 1, matrices.end())};
  if (names.qkv_biases.empty()) return made;

  std::vector<at::Tensor> mask;
  for (const std::int64_t rows : qkv_rows(keys.qkv_biases, width)) {
    const std::string& key = keys.qkv_biases[pieces.size()];
    pieces.push_back(key.empty() ? at::zeros({rows}) : reader_->take(block.key + key, {rows}, Fill::zeros));
    mask.push_back(at::full({rows}, key.empty() ? 0.0 : 1.0));
  }
  for (const auto& group : regrouped(pieces, names.qkv_biases, width)) {
    const std::string& name = names.qkv_biases.at(made.biases.size());
    made.biases.push_back(name.empty() ? name : block.name + name);
    if (!name.empty()) add(made.biases.back(), group, {}, Role::vector);
  }
  if (!names.qkv_bias_mask.empty()) {
    made.bias_mask = constant(within(block, names.qkv_bias_mask, keys.qkv_bias_mask), {3 * width},
                              [&] { return at::cat(mask); });
  }
  return made;
}

std::string LayerReader::layer_scale(const Alias& block, const std::string& name, const std::string& key,
                                     std::int64_t width) {
  return name.empty() ? name : vector(within(block, name, key), {width}, Fill::ones, nn::Init::constant(1));
}

nn::Linear LayerReader::expansion(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                                  const BlockSizes& sizes) {
  const Alias first = within(block, names.expand, keys.expand);
  if (keys.expand_linear.empty()) return linear(first, sizes.hidden, sizes.width);
  const Alias second = within(block, names.expand_linear, keys.expand_linear);
  for (const Alias& half : {first, second}) unpacked(half, sizes.activated(), sizes.width);
  nn::Linear made{.weight = first.name + ".weight",
                  .biases = {first.name + ".bias", second.name + ".bias"},
                  .more_weights = {second.name + ".weight"}};
  weights_->pack(made);
  return made;
}

nn::Mlp LayerReader::mlp(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                         const BlockSizes& sizes) {
  return {.norm = block_norm(within(block, names.mlp_norm, keys.mlp_norm), sizes),
          .expand = expansion(block, names, keys, sizes),
          .contract = linear(within(block, names.contract, keys.contract), sizes.width, sizes.activated(),
                             layer_scale(block, names.mlp_scale, keys.mlp_scale, sizes.width)),
          .activation = sizes.activation};
}

nn::Block LayerReader::block(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                             const BlockSizes& sizes) {
  const std::int64_t width = sizes.width;
  nn::Attention attention{
      .heads = sizes.heads,
      .norm = block_norm(within(block, names.attention_norm, keys.attention_norm), sizes),
      .qkv = qkv(block, names, keys, width),
      .projection = linear(within(block, names.projection, keys.projection), width, width,
                           layer_scale(block, names.attention_scale, keys.attention_scale, width))};
  weights_->pack(attention.qkv);
  if (!names.qk_norms.empty()) {
    attention.qk_norms = {{block_norm(within(block, names.qk_norms[0], keys.qk_norms[0]), sizes),
                           block_norm(within(block, names.qk_norms[1], keys.qk_norms[1]), sizes)}};
  }
  return {.attention = attention, .mlp = mlp(block, names, keys, sizes)};
}

}  // namespace reelmark::models
