#include "models/linear_head.hpp"

#include <ATen/ATen.h>

namespace reelmark {
namespace {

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

}  // namespace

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

HeadDefinition take_linear_head(nn::WeightReader& reader, NetworkDefinition& network, const std::string& key,
                                HeadInput input) {
  const std::string found = reader.beside(key);
  if (!reader.has(found + ".weight")) return {};
  const std::int64_t inputs = network.width * (input == HeadInput::pooled ? 1 : 2);
  return {.head = std::make_shared<LinearClassifier>(input),
          .classes = take_classifier(reader, network.weights, found, inputs)};
}

}  // namespace reelmark
