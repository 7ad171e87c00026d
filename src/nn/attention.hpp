#pragma once

#include "nn/layers.hpp"

// Multi-head attention, scaled by the root of a head's width. Sequences are [batch, tokens, D].
namespace reelmark::nn {

// `mask`, if defined, broadcasts to [batch, heads, queries, keys], and is true where a query sees a key.
at::Tensor attention(const Context& context, const at::Tensor& queries, const at::Tensor& keys,
                     const at::Tensor& values, std::int64_t heads, const at::Tensor& mask = {});

// `qkv` is [batch, tokens, 3 D]: each token's query, key and value.
at::Tensor self_attention(const Context& context, const at::Tensor& qkv, std::int64_t heads,
                          const at::Tensor& mask = {});

// Applies a rotary code to the queries and keys of `qkv`, which it may overwrite. `table` is fp32
// [2, tokens, a head's width], a cosine and a signed sine for each channel: channel j becomes
// x[j] cosine[j] + x[j xor 1] sine[j]. The two channels of a pair need not have the same angle.
at::Tensor rotated(const Context& context, const at::Tensor& qkv, const at::Tensor& table);

// Attention from one input for each item, `seeker` [batch, D], to its `tokens`, giving [batch, D]. This forms
// no token's key or value, so it needs the weights of `qkv` as they are: a frozen network must keep them.
at::Tensor single_query_attention(const Context& context, const Linear& qkv, std::int64_t heads,
                                  const at::Tensor& query_input, const at::Tensor& tokens);

}  // namespace reelmark::nn
