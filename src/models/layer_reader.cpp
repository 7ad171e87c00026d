#include "models/layer_reader.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {
namespace {

using nn::Fill;
using Role = nn::Weight::Role;

Alias within(const Alias& block, const std::string& name, const std::string& key) {
  return {.name = block.name + name, .key = block.key + key};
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

nn::Linear LayerReader::linear(const Alias& alias, std::int64_t outputs, std::int64_t inputs,
                               std::string scale) {
  nn::Linear made = nn::Linear::named(alias.name);
  made.scale = std::move(scale);
  add(made.weight, {reader_->take(alias.key + ".weight", {outputs, inputs}, Fill::lecun)}, transformer_init,
      Role::matrix);
  vector({made.biases[0], alias.key + ".bias"}, {outputs}, Fill::zeros);
  weights_->pack(made);
  return made;
}

nn::Linear LayerReader::qkv(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                            std::int64_t width) {
  // With two pieces, the first is the query's and the second is the key's and the value's.
  const auto rows = [&](const Names& pieces, std::size_t i) {
    return i + 1 < pieces.size() ? width : width * (3 - static_cast<std::int64_t>(i));
  };
  nn::Linear made{.weight = block.name + names.qkv_weights.at(0)};
  std::vector<at::Tensor> pieces;
  for (std::size_t i = 0; i < keys.qkv_weights.size(); ++i)
    pieces.push_back(
        reader_->take(block.key + keys.qkv_weights[i], {rows(keys.qkv_weights, i), width}, Fill::lecun));
  add(made.weight, std::exchange(pieces, {}), transformer_init, Role::matrix);

  for (std::size_t i = 0; i < keys.qkv_biases.size(); ++i) {
    const std::string& key = keys.qkv_biases[i];
    const std::int64_t count = rows(keys.qkv_biases, i);
    pieces.push_back(key.empty() ? at::zeros({count}) : reader_->take(block.key + key, {count}, Fill::zeros));
  }
  for (std::size_t i = 0; i < names.qkv_biases.size(); ++i) {
    const std::string& name = names.qkv_biases[i];
    made.biases.push_back(name.empty() ? name : block.name + name);
    if (name.empty()) continue;
    add(made.biases.back(), names.qkv_biases.size() == 1 ? pieces : std::vector{pieces.at(i)}, {},
        Role::vector);
  }
  return made;
}

std::string LayerReader::layer_scale(const Alias& block, const std::string& name, const std::string& key,
                                     std::int64_t width) {
  return name.empty() ? name : vector(within(block, name, key), {width}, Fill::ones, nn::Init::constant(1));
}

nn::Mlp LayerReader::mlp(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                         const BlockSizes& sizes) {
  return {.norm = norm(within(block, names.mlp_norm, keys.mlp_norm), sizes.width, sizes.epsilon),
          .expand = linear(within(block, names.expand, keys.expand), sizes.hidden, sizes.width),
          .contract = linear(within(block, names.contract, keys.contract), sizes.width, sizes.activated(),
                             layer_scale(block, names.mlp_scale, keys.mlp_scale, sizes.width)),
          .activation = sizes.activation};
}

nn::Block LayerReader::block(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                             const BlockSizes& sizes) {
  const std::int64_t width = sizes.width;
  const nn::Attention attention{
      .heads = sizes.heads,
      .norm = norm(within(block, names.attention_norm, keys.attention_norm), width, sizes.epsilon),
      .qkv = qkv(block, names, keys, width),
      .projection = linear(within(block, names.projection, keys.projection), width, width,
                           layer_scale(block, names.attention_scale, keys.attention_scale, width))};
  weights_->pack(attention.qkv);
  return {.attention = attention, .mlp = mlp(block, names, keys, sizes)};
}

}  // namespace reelmark::models
