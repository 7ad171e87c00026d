#include "models/actionformer.hpp"
#include <ATen/ATen.h>
#include <fmt/format.h>
#include "models/positions.hpp"
#include "nn/attention.hpp"
#include "nn/block.hpp"

namespace reelmark::models {

namespace {

constexpr std::int64_t stem_blocks = 2;
constexpr std::int64_t blocks = stem_blocks + ActionFormer::levels - 1;
constexpr std::int64_t attention_radius = 3;  // Positions to either side. The last level attends globally.
constexpr double class_prior = 0.01;
constexpr double first_branch_scale = 1e-4;
constexpr std::array roles = {"query", "key", "value"};

void add_kernel(nn::WeightList& list, const std::string& name, std::int64_t outputs, std::int64_t inputs) {
  list.add(name + ".weight", {outputs, inputs, 3}, nn::Init::uniform(1 / std::sqrt(3 * inputs)));
}

void add_dense(nn::WeightList& list, const std::string& name, std::int64_t outputs, std::int64_t inputs) {
  list.add(name + ".weight", {outputs, inputs}, nn::Init::uniform(1 / std::sqrt(inputs)));
  list.add(name + ".bias", {outputs}, nn::Init::constant(0));
}

void add_tower(nn::WeightList& list, const std::string& name, std::int64_t width, std::int64_t inputs) {
  for (int i = 0; i < 2; ++i) {
    add_kernel(list, fmt::format("{}.{}", name, i), width, i == 0 ? inputs : width);
    list.add_norm(fmt::format("{}.{}.norm", name, i), width);
  }
}

// Sequences are [batch, length, channels], and masks [batch, length, 1].
at::Tensor convolved(const nn::Context& context, const std::string& name, const at::Tensor& x,
                     std::int64_t stride = 1) {
  const at::Tensor& kernel = context.params[name + ".weight"];
  return at::conv1d(x.mT(), kernel, {}, stride, /*padding=*/1, 1, x.size(2) / kernel.size(1)).mT();
}

at::Tensor tower(const nn::Context& context, const std::string& name, at::Tensor x, const at::Tensor& mask) {
  for (int i = 0; i < 2; ++i) {
    const std::string layer = fmt::format("{}.{}", name, i);
    x = nn::layer_norm(context, {layer + ".norm"}, convolved(context, layer, x) * mask).relu();
  }
  return x;
}

at::Tensor head(const nn::Context& context, const std::string& name, const at::Tensor& x,
                const at::Tensor& mask) {
  return convolved(context, name + ".out", tower(context, name, x, mask)) +
         context.params[name + ".out.bias"];
}

// [batch, 1, queries, keys]. A padded query sees itself, so that its softmax is defined.
at::Tensor visible(const at::Tensor& mask, bool is_global) {
  const at::Tensor places = at::arange(mask.size(1), mask.options());
  const at::Tensor apart = (places - places.unsqueeze(1)).abs();
  return ((apart <= (is_global ? mask.size(1) : attention_radius)) & (mask.mT() > 0))
      .logical_or(apart == 0)
      .unsqueeze(1);
}

}  // namespace

nn::WeightList ActionFormer::weights(std::int64_t channels, std::int64_t classes) const {
  nn::WeightList list;
  add_tower(list, "embedding", width, channels);
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::string name = fmt::format("blocks.{}.", block);
    for (const std::string role : roles) {
      add_kernel(list, name + role + ".filter", width, 1);
      list.add_norm(name + role + ".norm", width);
      add_dense(list, name + role, width, width);
    }
    add_dense(list, name + "attention", width, width);
    add_dense(list, name + "hidden", 4 * width, width);
    add_dense(list, name + "mlp", width, 4 * width);
    for (const std::string branch : {"attention", "mlp"}) {
      list.add_norm(name + branch + ".norm", width);
      list.add(name + branch + ".scale", {width}, nn::Init::constant(first_branch_scale));
    }
  }
  for (std::int64_t level = 0; level < levels; ++level) list.add_norm(fmt::format("levels.{}", level), width);
  add_tower(list, "classes", width, width);
  add_kernel(list, "classes.out", classes, width);
  list.add("classes.out.bias", {classes}, nn::Init::constant(std::log(class_prior / (1 - class_prior))));
  add_tower(list, "distances", width, width);
  add_kernel(list, "distances.out", 2, width);
  list.add("distances.out.bias", {2}, nn::Init::constant(0));
  list.add("distances.scale", {levels}, nn::Init::constant(1));
  return list;
}

ActionFormer::Output ActionFormer::operator()(const nn::Context& context, const at::Tensor& features,
                                              const at::Tensor& valid, const at::Tensor& kept) const {
  at::Tensor mask = valid.unsqueeze(2).to(at::kFloat);
  const at::Tensor positions = flat_table({.time = features.size(1)}, width) / std::sqrt(width);
  at::Tensor x = tower(context, "embedding", features * mask, mask) + positions.to(mask.options()) * mask;

  std::vector<at::Tensor> logits;
  std::vector<at::Tensor> distances;
  std::vector<at::Tensor> masks;
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::string name = fmt::format("blocks.{}.", block);
    const std::int64_t stride = block < stem_blocks ? 1 : 2;
    mask = mask.slice(1, 0, {}, stride);
    const auto factor = [&](std::int64_t branch) {
      return kept.defined() ? mask * kept[2 * block + branch].view({-1, 1, 1}) : mask;
    };
    const auto scaled = [&](const std::string& layer) {
      return nn::Linear{.weight = layer + ".weight", .biases = {layer + ".bias"}, .scale = layer + ".scale"};
    };
    const at::Tensor normed = nn::layer_norm(context, {name + "attention.norm"}, x);
    const auto project = [&](const std::string& role) {
      const at::Tensor filtered = convolved(context, name + role + ".filter", normed, stride) * mask;
      return nn::linear(context, name + role, nn::layer_norm(context, {name + role + ".norm"}, filtered));
    };
    const at::Tensor attended = nn::attention(context, project("query"), project("key"), project("value"),
                                              heads, visible(mask, block == blocks - 1));
    if (stride > 1) x = at::max_pool1d(x.mT(), 3, stride, 1).mT();
    nn::ResidualStream stream(x * mask);
    stream.add(context, scaled(name + "attention"), attended, factor(0));
    nn::add_mlp(context,
                {.norm = {name + "mlp.norm"},
                 .expand = nn::Linear::named(name + "hidden"),
                 .contract = scaled(name + "mlp")},
                stream, factor(1));
    x = stream.values();

    const std::int64_t level = block + 1 - stem_blocks;
    if (level < 0) continue;
    const at::Tensor points = nn::layer_norm(context, {fmt::format("levels.{}", level)}, x);
    logits.push_back(head(context, "classes", points, mask));
    distances.push_back(
        (head(context, "distances", points, mask) * context.params["distances.scale"][level]).relu());
    masks.push_back(mask.squeeze(2));
  }
  return {.logits = at::cat(logits, 1), .distances = at::cat(distances, 1), .valid = at::cat(masks, 1) > 0};
}

}  // namespace reelmark::models
