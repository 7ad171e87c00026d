#pragma once

#include "models/architecture.hpp"
#include "models/layer_reader.hpp"

namespace reelmark::models {

enum class HeadInput : std::uint8_t {
  pooled,
  pooled_and_mean_token  // Side by side, as in DINOv2's linear protocol.
};

// The linear layer that the checkpoint has under `key`, beside the backbone or one level further out.
HeadDefinition take_linear_head(nn::WeightReader& reader, NetworkDefinition& network, const std::string& key,
                                HeadInput input = HeadInput::pooled);

// What one codebase calls the weights of V-JEPA's attentive classifier.
struct AttentiveKeys {
  std::string query;
  std::string blocks;  // A block's keys start with this and its number.
  BlockKeys block;
  std::string readout;
  BlockKeys readout_block;  // It has no projection.
  std::string classifier;
};

// Some ordinary blocks over the backbone's tokens, then one read-out by a learned query, then a linear layer.
HeadDefinition take_attentive_head(nn::WeightReader& reader, NetworkDefinition& network,
                                   const AttentiveKeys& keys, std::int64_t heads, double epsilon);

}  // namespace reelmark::models
