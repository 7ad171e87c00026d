#pragma once

#include "nn/block.hpp"

namespace reelmark::models {

// Pooling by one query that attends to all the tokens, as in SigLIP, Perception Encoder and InternVideo2.
struct AttentionPool {
  std::string query;  // The name of a learned query. If it is empty, the mean token is the query.
  std::optional<std::array<nn::Norm, 3>> input_norms;  // Before the query, the key and the value layer.
  std::int64_t heads = 1;
  nn::Linear qkv;  // It must not be packed.
  nn::Linear projection;
  // What follows the attention, in this order. Each may be missing.
  std::optional<nn::Mlp> mlp;
  std::string output_matrix;  // [width, outputs]
  std::optional<nn::Norm> output_norm;

  // From [batch, tokens, width] to [batch, outputs], both in the stream's type.
  at::Tensor operator()(const nn::Context& context, const at::Tensor& tokens) const;
};

}  // namespace reelmark::models
