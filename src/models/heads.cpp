#include "models/heads.hpp"

#include <ATen/ATen.h>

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

class LinearClassifier final : public Head {
 public:
  explicit LinearClassifier(HeadInput input) : takes_tokens_(input == HeadInput::pooled_and_mean_token) {}

  Output input() const override { return takes_tokens_ ? Output::tokens : Output::pooled; }

  at::Tensor forward(const nn::Context& context, const Features& features) const override {
    const at::Tensor input = takes_tokens_
                                 ? at::cat({features.pooled, features.tokens.flatten(1, 3).mean(1)}, 1)
                                 : features.pooled;
    return nn::linear({.params = context.params, .type = nn::stream_type(context.type)}, "classifier", input)
        .to(at::kFloat);
  }

 private:
  bool takes_tokens_;
};

class AttentiveClassifier final : public Head {
 public:
  explicit AttentiveClassifier(AttentiveProbe probe) : probe_(std::move(probe)) {}

  Output input() const override { return Output::tokens; }

  at::Tensor forward(const nn::Context& context, const Features& features) const override {
    return probe_logits(context, {&probe_, 1}, features.tokens.flatten(1, 3))[0];
  }

 private:
  AttentiveProbe probe_;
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
  ProbeShape shape = measure_probe(reader, keys);
  shape.width = network.width;
  shape.heads = heads;
  shape.epsilon = epsilon;
  return {.head = std::make_shared<AttentiveClassifier>(
              take_probe(reader, network.weights, "probe.", shape, keys)),
          .classes = shape.classes};
}

}  // namespace reelmark::models
