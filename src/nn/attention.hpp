#pragma once

#include "nn/layers.hpp"

// Multi-head attention, scaled by the root of a head's width. Sequences are [batch, tokens, D].
namespace reelmark::nn {

// `mask`, if defined, broadcasts to [batch, heads, queries, keys], and is true where a query sees a key.
// In the queries' type, it is added to the scores instead.
at::Tensor attention(const Context& context, const at::Tensor& queries, const at::Tensor& keys,
                     const at::Tensor& values, std::int64_t heads, const at::Tensor& mask = {});

// `qkv` is [batch, tokens, 3 D]: each token's query, key and value.
at::Tensor self_attention(const Context& context, const at::Tensor& qkv, std::int64_t heads,
                          const at::Tensor& mask = {});

// A rotary position code. Channel j of a head becomes x[j] cosine[j] + x[partner of j] sine[j]. Partners need
// not have the same angle.
struct Rotary {
  at::Tensor table;      // fp32 [2, tokens, a head's width]: a cosine and a signed sine for each channel.
  std::int64_t gap = 1;  // Partners are this many channels apart: neighbours, or the two halves of a head.
};

// Applies the code to the queries and keys of `qkv`, which it may overwrite.
at::Tensor rotated(const Context& context, const at::Tensor& qkv, const Rotary& code);

// Attention from one input for each item, `query_input` [batch, D], to its `tokens`, giving [batch, D]. The
// values come from `value_inputs` if that is defined. This forms no token's key or value, so it needs the
// weights of `qkv` as they are: a frozen network must keep them.
at::Tensor single_query_attention(const Context& context, const Linear& qkv, std::int64_t heads,
                                  const at::Tensor& query_input, const at::Tensor& tokens,
                                  const at::Tensor& value_inputs = {});

}  // namespace reelmark::nn
