#include "models/attentive.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace reelmark::models {
namespace {

// The read-out's layer for the query, or else for the keys and values, which a checkpoint may have apart.
std::string take_readout_layer(nn::WeightReader& reader, nn::WeightList& weights, const std::string& name,
                               const AttentiveKeys& keys, std::int64_t width, bool is_query) {
  const BlockKeys& block = keys.readout_block;
  const std::size_t count = block.qkv_weights.size();
  const std::int64_t rows = is_query || count == 3 ? width : 2 * width;
  nn::Weight matrix{.name = name + ".weight", .init = LayerReader::transformer_init};
  nn::Weight bias{.name = name + ".bias", .role = nn::Weight::Role::vector};
  for (std::size_t i = is_query ? 0 : 1; i < (is_query ? 1 : count); ++i) {
    matrix.pieces.push_back(reader.take(keys.readout + block.qkv_weights[i], {rows, width}, nn::Fill::lecun));
    bias.pieces.push_back(reader.take(keys.readout + block.qkv_biases[i], {rows}, nn::Fill::zeros));
  }
  weights.add(std::move(matrix));
  weights.add(std::move(bias));
  return name;
}

// A head's score of a token is the product of the token, normalised without gain or bias, and this. The
// norm's bias and the key's add the same to every score, which the softmax removes. Gives [heads, D].
at::Tensor token_queries(const nn::Params& params, const AttentiveProbe& probe,
                         const at::Tensor& key_weights) {
  const at::Tensor query =
      at::linear(params[probe.query].view({1, -1}), params[probe.query_layer + ".weight"],
                 params[probe.query_layer + ".bias"])
          .view({probe.heads, 1, -1});
  return at::bmm(query / std::sqrt(query.size(2)), key_weights).squeeze(1) *
         params[probe.token_norm.name + ".weight"];
}

// `means` is [batch, heads, D], each head's weighted mean of the normalised tokens.
at::Tensor logits_from_means(const nn::Context& context, const AttentiveProbe& probe, const at::Tensor& means,
                             const at::Tensor& value_weights) {
  const nn::Params& params = context.params;
  const at::Tensor normed =
      at::addcmul(params[probe.token_norm.name + ".bias"], means, params[probe.token_norm.name + ".weight"]);
  const at::Tensor values = at::bmm(value_weights, normed.permute({1, 2, 0})).flatten(0, 1).t().contiguous() +
                            params[probe.key_value_layer + ".bias"].slice(0, means.size(2));
  nn::ResidualStream pooled(params[probe.query].view({1, -1}) + values);
  nn::add_mlp(context, probe.mlp, pooled);
  return nn::linear({.params = params, .type = nn::stream_type(context.type)}, probe.classifier,
                    pooled.values())
      .to(at::kFloat);
}

// With one query, no token needs a key or a value: only each head's mean goes through the value weights. That
// is 2 D / heads times less work, and all probes' heads make one product. It stays in fp32, as 16 bits would
// round the scores.
at::Tensor read_out(const nn::Context& context, std::span<const AttentiveProbe> probes,
                    const at::Tensor& tokens) {
  const std::int64_t heads = probes[0].heads;
  std::vector<at::Tensor> queries;
  std::vector<at::Tensor> value_weights;
  for (const AttentiveProbe& probe : probes) {
    const std::vector<at::Tensor> halves =
        context.params[probe.key_value_layer + ".weight"].unflatten(0, {2, heads, -1}).unbind();
    queries.push_back(token_queries(context.params, probe, halves[0]));
    value_weights.push_back(halves[1]);
  }
  const at::Tensor normed = at::layer_norm(tokens, {tokens.size(2)}, {}, {}, probes[0].token_norm.epsilon);
  const at::Tensor weights = at::linear(normed, at::cat(queries)).transpose(1, 2).softmax(2);
  const std::vector<at::Tensor> means = at::bmm(weights, normed).split(heads, 1);
  std::vector<at::Tensor> logits;
  for (std::size_t i = 0; i < probes.size(); ++i)
    logits.push_back(logits_from_means(context, probes[i], means[i], value_weights[i]));
  return at::stack(logits);
}

}  // namespace

std::int64_t ProbeShape::parameters() const {
  return width * (depth * (4 * width + 2 * hidden) - width + classes);
}

double ProbeShape::flops(std::int64_t tokens) const {
  const std::int64_t per_token = (depth - 1) * (4 * width + 2 * hidden + 2 * tokens) + 2 * heads;
  return 2 * static_cast<double>(width) *
         (static_cast<double>(tokens) * static_cast<double>(per_token) +
          static_cast<double>(width + 2 * hidden + classes));
}

ProbeShape measure_probe(const nn::WeightReader& reader, const AttentiveKeys& keys) {
  const std::string expand = keys.readout + keys.readout_block.expand;
  const std::int64_t width =
      reader.measure({{keys.query, 2}, {expand + ".weight", 1}, {keys.classifier + ".weight", 1}}, 1);
  const bool has_blocks = reader.has(keys.blocks + "0." + keys.block.expand + ".weight") ||
                          reader.has(keys.blocks + "0." + keys.block.contract + ".weight");
  return {.width = width,
          .depth = 1 + (has_blocks ? reader.count(keys.blocks, 0) : 0),
          .classes = reader.measure({{keys.classifier + ".weight", 0}, {keys.classifier + ".bias", 0}}, 1),
          .hidden = reader.measure({{expand + ".weight", 0}, {expand + ".bias", 0}}, 4 * width)};
}

AttentiveProbe take_probe(nn::WeightReader& reader, nn::WeightList& weights, const std::string& prefix,
                          const ProbeShape& shape, const AttentiveKeys& keys) {
  const AttentiveKeys names;
  const std::int64_t width = shape.width;
  const BlockSizes sizes{
      .width = width, .hidden = shape.hidden, .heads = shape.heads, .epsilon = shape.epsilon};
  LayerReader layers(reader, weights);
  AttentiveProbe probe{.heads = shape.heads, .classifier = prefix + names.classifier};
  probe.query = layers.vector({prefix + names.query, keys.query}, {1, 1, width}, nn::Fill::lecun,
                              LayerReader::transformer_init);
  for (std::int64_t i = 0; i + 1 < shape.depth; ++i) {
    probe.blocks.push_back(
        layers.block({fmt::format("{}{}{}.", prefix, names.blocks, i), fmt::format("{}{}.", keys.blocks, i)},
                     names.block, keys.block, sizes));
  }
  const Alias readout{.name = prefix + names.readout, .key = keys.readout};
  probe.token_norm = layers.norm(
      {readout.name + names.readout_block.attention_norm, readout.key + keys.readout_block.attention_norm},
      width, shape.epsilon);
  probe.query_layer = take_readout_layer(reader, weights, readout.name + "xattn.q", keys, width, true);
  probe.key_value_layer = take_readout_layer(reader, weights, readout.name + "xattn.kv", keys, width, false);
  probe.mlp = layers.mlp(readout, names.readout_block, keys.readout_block, sizes);
  // The classifier is not packed, so that it stays in fp32.
  const nn::Init init = nn::Init::uniform(1 / std::sqrt(width));
  layers.vector({probe.classifier + ".weight", keys.classifier + ".weight"}, {shape.classes, width},
                nn::Fill::lecun, init);
  layers.vector({probe.classifier + ".bias", keys.classifier + ".bias"}, {shape.classes}, nn::Fill::zeros,
                init);
  return probe;
}

AttentiveProbe draw_probe(nn::NamedTensors& weights, const std::string& prefix, const ProbeShape& shape,
                          std::uint64_t seed) {
  nn::WeightReader nothing(nullptr, "");
  nn::WeightList unprefixed;
  const AttentiveProbe plain = take_probe(nothing, unprefixed, "", shape);
  const nn::NamedTensors values = unprefixed.draw(seed);
  // Later branches start smaller, so that the stream's variance does not grow with the depth.
  const auto shrink = [&](const nn::Linear& layer, std::size_t block) {
    values.at(layer.weight).div_(std::sqrt(2 * block));
  };
  for (std::size_t i = 0; i < plain.blocks.size(); ++i) {
    shrink(plain.blocks[i].attention.projection, i + 1);
    shrink(plain.blocks[i].mlp.contract, i + 1);
  }
  shrink(plain.mlp.contract, std::max<std::size_t>(1, plain.blocks.size()));
  for (const auto& [name, value] : values) weights[prefix + name] = value;
  nn::WeightList prefixed;
  return take_probe(nothing, prefixed, prefix, shape);
}

at::Tensor probe_logits(const nn::Context& context, std::span<const AttentiveProbe> probes,
                        const at::Tensor& tokens) {
  const at::Tensor wide = tokens.to(nn::stream_type(context.type));
  if (probes[0].blocks.empty()) return read_out(context, probes, wide);
  std::vector<at::Tensor> logits;
  for (const AttentiveProbe& probe : probes) {
    nn::ResidualStream stream(wide);
    nn::apply_blocks(context, probe.blocks, stream, {}, std::vector<nn::PathFactors>(probe.blocks.size()));
    logits.push_back(read_out(context, {&probe, 1}, stream.values()));
  }
  return at::cat(logits);
}

}  // namespace reelmark::models
