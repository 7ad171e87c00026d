#include "models/heads.hpp"
#include "nn/attention.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace reelmark::models {
namespace {

// Lists the last linear layer's weights, and returns the number of classes. The weights stay in fp32.
std::int64_t take_classifier(nn::WeightReader& reader, nn::WeightList& weights, const std::string& key,
                             std::int64_t inputs) {
  const std::int64_t classes = reader.measure({{key + ".weight", 0}, {key + ".bias", 0}}, 1);
  weights.add({.name = "classifier.weight",
               .pieces = {reader.take(key + ".weight", {classes, inputs}, nn::Fill::lecun)}});
  weights.add(
      {.name = "classifier.bias", .pieces = {reader.take(key + ".bias", {classes}, nn::Fill::zeros)}});
  return classes;
}

at::Tensor classifier_logits(const nn::Context& context, const at::Tensor& features) {
  return nn::linear({.params = context.params, .type = nn::stream_type(context.type)}, "classifier", features)
      .to(at::kFloat);
}

class LinearClassifier final : public Head {
 public:
  explicit LinearClassifier(HeadInput input) : takes_tokens_(input == HeadInput::pooled_and_mean_token) {}

  Output input() const override { return takes_tokens_ ? Output::tokens : Output::pooled; }

  at::Tensor forward(const nn::Context& context, const Features& features) const override {
    return classifier_logits(
        context, takes_tokens_ ? at::cat({features.pooled, features.tokens.flatten(1, 3).mean(1)}, 1)
                               : features.pooled);
  }

 private:
  bool takes_tokens_;
};

struct AttentiveClassifier final : Head {
  std::vector<nn::Block> blocks;
  std::string query_name;
  nn::Attention readout;  // Its norm is the tokens'. The query has none, and there is no projection.
  nn::Mlp readout_mlp;

  Output input() const override { return Output::tokens; }

  at::Tensor forward(const nn::Context& context, const Features& features) const override {
    nn::ResidualStream tokens(features.tokens.flatten(1, 3).to(nn::stream_type(context.type)));
    for (const nn::Block& block : blocks) nn::apply_block(context, block, tokens);
    const at::Tensor query = context.params[query_name].view({1, -1}).expand({features.tokens.size(0), -1});
    nn::ResidualStream pooled(
        query + nn::single_query_attention(context, readout.qkv, readout.heads, query,
                                           nn::layer_norm(context, readout.norm, tokens.values())));
    nn::add_mlp(context, readout_mlp, pooled);
    return classifier_logits(context, pooled.values());
  }
};

}  // namespace

HeadDefinition take_linear_head(nn::WeightReader& reader, NetworkDefinition& network, const std::string& key,
                                HeadInput input) {
  const std::string found = reader.beside(key);
  if (!reader.has(found + ".weight")) return {};
  const std::int64_t inputs = network.width * (input == HeadInput::pooled ? 1 : 2);
  return {.head = std::make_shared<LinearClassifier>(input),
          .classes = take_classifier(reader, network.weights, found, inputs)};
}

HeadDefinition take_attentive_head(nn::WeightReader& reader, NetworkDefinition& network,
                                   const AttentiveKeys& keys, std::int64_t heads, double epsilon) {
  const std::int64_t width = network.width;
  const std::string expand = keys.readout + keys.readout_block.expand;
  const BlockSizes sizes{
      .width = width,
      .hidden = reader.measure({{expand + ".weight", 0}, {expand + ".bias", 0}}, 4 * width),
      .heads = heads,
      .epsilon = epsilon};
  const BlockKeys names;
  LayerReader layers(reader, network.weights);
  const auto pooler = std::make_shared<AttentiveClassifier>();
  pooler->query_name = layers.vector({"pooler.query", keys.query}, {1, 1, width}, nn::Fill::lecun);
  const bool has_blocks = reader.has(keys.blocks + "0." + keys.block.expand + ".weight") ||
                          reader.has(keys.blocks + "0." + keys.block.contract + ".weight");
  const std::int64_t depth = has_blocks ? reader.count(keys.blocks, 0) : 0;
  for (std::int64_t i = 0; i < depth; ++i) {
    pooler->blocks.push_back(
        layers.block({fmt::format("pooler.blocks.{}.", i), fmt::format("{}{}.", keys.blocks, i)}, names,
                     keys.block, sizes));
  }
  const Alias readout{.name = "pooler.readout.", .key = keys.readout};
  pooler->readout = {.heads = heads,
                     .norm = layers.norm({readout.name + names.attention_norm,
                                          readout.key + keys.readout_block.attention_norm},
                                         width, epsilon),
                     .qkv = layers.qkv(readout, names, keys.readout_block, width)};
  pooler->readout_mlp = layers.mlp(readout, names, keys.readout_block, sizes);
  return {.head = pooler, .classes = take_classifier(reader, network.weights, keys.classifier, width)};
}

}  // namespace reelmark::models
