#include "models/attention_pool.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {

at::Tensor AttentionPool::operator()(const nn::Context& context, const at::Tensor& tokens) const {
  std::array inputs = {
      query.empty() ? tokens.mean(1) : context.params[query].view({1, -1}).expand({tokens.size(0), -1}),
      tokens, tokens};
  for (std::size_t i = 0; input_norms && i < inputs.size(); ++i)
    inputs.at(i) = nn::layer_norm(context, input_norms->at(i), inputs.at(i));
  nn::ResidualStream pooled(nn::linear(
      context, projection, nn::single_query_attention(context, qkv, heads, inputs[0], inputs[1], inputs[2])));
  if (mlp) nn::add_mlp(context, *mlp, pooled);
  const at::Tensor output =
      output_matrix.empty() ? pooled.values() : pooled.values().matmul(context.params[output_matrix]);
  return output_norm ? nn::layer_norm(context, *output_norm, output) : output;
}

}  // namespace reelmark::models
