#pragma once

#include "models/architecture.hpp"

namespace reelmark {

// What a linear classifier is given.
enum class HeadInput : std::uint8_t {
  pooled,
  pooled_and_mean_token  // Side by side, as in DINOv2's linear protocol.
};

// The linear layer that the checkpoint has under `key`, beside the backbone or one level further out.
HeadDefinition take_linear_head(nn::WeightReader& reader, NetworkDefinition& network, const std::string& key,
                                HeadInput input = HeadInput::pooled);

// Lists that layer's weights, and gives the number of classes. They stay in fp32.
std::int64_t take_classifier(nn::WeightReader& reader, nn::WeightList& weights, const std::string& key,
                             std::int64_t inputs);
at::Tensor classifier_logits(const nn::Context& context, const at::Tensor& features);

}  // namespace reelmark
