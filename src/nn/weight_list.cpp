#include "nn/weight_list.hpp"

#include <ATen/ATen.h>

#include <ranges>

#include "nn/checkpoints/mappings.hpp"
#include "nn/ops/ops.hpp"
#include "nn/packing.hpp"
#include "nn/weight_reader.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

// The packed layer is stored under the first of these names.
Names weights_of(const Linear& layer) {
  Names names = {layer.weight, layer.scale, layer.bias_mask};
  names.insert(names.end(), layer.more_weights.begin(), layer.more_weights.end());
  names.insert(names.end(), layer.biases.begin(), layer.biases.end());
  std::erase(names, "");
  return names;
}

Names weights_of(const Convolution& layer) {
  if (!layer.batch_norm) return {layer.name + ".weight", layer.name + ".bias"};
  const std::string& norm = layer.batch_norm->name;
  return {layer.name + ".weight", norm + ".weight", norm + ".bias", norm + ".running_mean",
          norm + ".running_var"};
}

// The weight in fp32, or a constant in its own type. It may be a view of the checkpoint.
at::Tensor value_of(const Weight& weight) {
  const at::Tensor& first = weight.pieces.at(0);
  if (weight.role == Weight::Role::constant && !at::isReducedFloatingType(first.scalar_type()))
    return aligned(first);
  std::vector<at::Tensor> pieces;
  for (const at::Tensor& piece : weight.pieces) pieces.push_back(aligned(piece).to(at::kFloat));
  return pieces.size() == 1 ? pieces[0] : at::cat(pieces);
}

}  // namespace

void WeightList::add(Weight weight) {
  if (weight.shape.empty()) {
    weight.shape = weight.pieces.at(0).sizes().vec();
    for (const at::Tensor& piece : weight.pieces | std::views::drop(1)) weight.shape[0] += piece.size(0);
  }
  TORCH_CHECK(places_.emplace(weight.name, weights_.size()).second, weight.name, " is listed twice");
  weights_.push_back(std::move(weight));
}

void WeightList::add(std::string name, std::vector<std::int64_t> shape, Init init) {
  const Weight::Role role = shape.size() > 1 ? Weight::Role::matrix : Weight::Role::vector;
  add({.name = std::move(name), .init = init, .role = role, .shape = std::move(shape)});
}

void WeightList::add_linear(const std::string& name, std::int64_t outputs, std::int64_t inputs) {
  add(name + ".weight", {outputs, inputs}, Init::uniform(1 / std::sqrt(inputs)));
  add(name + ".bias", {outputs}, Init::uniform(1 / std::sqrt(inputs)));
}

void WeightList::add_norm(const std::string& name, std::int64_t width) {
  add(name + ".weight", {width}, Init::constant(1));
  add(name + ".bias", {width}, Init::constant(0));
}

void WeightList::keep(const Linear& layer) {
  for (const std::string& name : weights_of(layer)) kept_.insert(name);
}

NamedTensors WeightList::draw(std::uint64_t seed) const {
  NamedTensors values;
  for (const Weight& weight : weights_) {
    const auto [kind, scale] = weight.init;
    const at::Tensor& value = values[weight.name] = at::full(weight.shape, scale, at::kFloat);
    if (kind == Init::Kind::uniform) value.uniform_(-scale, scale, generator_for(seed, weight.name));
    if (kind == Init::Kind::normal) value.normal_(0, scale, generator_for(seed, weight.name));
    if (kind == Init::Kind::given) value.copy_(value_of(weight));
  }
  return values;
}

NamedTensors WeightList::read() const {
  NamedTensors values;
  for (const Weight& weight : weights_) {
    const at::Tensor value = value_of(weight);
    values[weight.name] = at::empty(weight.shape, value.options()).copy_(value);
    for (const at::Tensor& piece : weight.pieces) release_pages(piece);
  }
  return values;
}

NamedTensors WeightList::read(const Checkpoint& checkpoint, const std::string& prefix,
                              const Names& unused) const {
  WeightReader reader(&checkpoint, prefix);
  WeightList stored = *this;
  for (Weight& weight : stored.weights_)
    weight.pieces = {reader.take(weight.name, weight.shape, Fill::zeros)};
  reader.fill(0);
  for (const std::string& key : reader.left_over()) {
    const auto is_in_key = [&](const std::string& part) { return key.find(part) != std::string::npos; };
    if (key.starts_with(prefix) && std::ranges::none_of(unused, is_in_key))
      fail<InputError>("{}: the weight '{}' has no place under these settings", checkpoint.path.string(),
                       key);
  }
  return stored.read();
}

Context WeightList::freeze(const at::TensorOptions& wanted) && {
  // Our kernels take fp32, and round it themselves where the CPU has bf16 instructions. Only ATen uses AMX.
  // A network without layers is a program, which does its own casts.
  const bool by_kernels = wanted.dtype() == at::kBFloat16 && ops::uses_kernels(wanted.dtype(at::kFloat)) &&
                          !kernels::has_amx() && !layers_.empty();
  const bool in_bf16 = by_kernels && kernels::bf16() != nullptr;
  const at::TensorOptions options = by_kernels ? wanted.dtype(at::kFloat) : wanted;
  const at::ScalarType type = options.dtype().toScalarType();
  const auto release = [](Weight& weight) {
    for (const at::Tensor& piece : weight.pieces) release_pages(piece);
    weight.pieces.clear();
  };
  PackedLayers layers;
  const auto pack_layer = [&](const auto& layer) {
    const Names names = weights_of(layer);
    NamedTensors stored;
    for (const std::string& name : names) stored[name] = value_of(at(name));
    layers[names[0]] =
        packed(Params(std::move(stored)), layer, options, in_bf16 && !in_fp32_.contains(names[0]));
    for (const std::string& name : names) {
      if (!kept_.contains(name)) release(weights_[places_.at(name)]);
    }
  };
  // The last layers are the widest, so they go first, while there is most room for their temporary copies.
  for (const auto& layer : layers_ | std::views::reverse) std::visit(pack_layer, layer);

  NamedTensors others;
  for (Weight& weight : weights_) {
    if (weight.pieces.empty()) continue;
    const at::Tensor value = value_of(weight);
    others[weight.name] =
        placed(value, options.dtype(value.dtype() == at::kFloat ? stream_type(type) : value.scalar_type()));
    release(weight);
  }
  synchronise(options.device());  // Workers compute on streams of their own.
  return {.params = Params(std::move(others), std::move(layers)), .type = type, .bf16_kernels = in_bf16};
}

std::string prefix_before(const Checkpoint& checkpoint, const std::string& anchor) {
  for (const auto& [key, tensor] : checkpoint.tensors) {
    if (("." + key).ends_with("." + anchor)) return key.substr(0, key.size() - anchor.size());
  }
  fail<InputError>("{}: the weight '{}' is missing", checkpoint.path.string(), anchor);
}

}  // namespace reelmark::nn
