#pragma once

#include "models/architecture.hpp"
#include "models/attentive.hpp"

namespace reelmark::models {

enum class HeadInput : std::uint8_t {
  pooled,
  pooled_and_mean_token  // Side by side, as in DINOv2's linear protocol.
};

// The linear layer that the checkpoint has under `key`, beside the backbone or one level further out.
HeadDefinition take_linear_head(nn::WeightReader& reader, NetworkDefinition& network, const std::string& key,
                                HeadInput input = HeadInput::pooled);

// An attentive probe that the checkpoint has beside the backbone.
HeadDefinition take_attentive_head(nn::WeightReader& reader, NetworkDefinition& network,
                                   const AttentiveKeys& keys, std::int64_t heads, double epsilon);

}  // namespace reelmark::models
