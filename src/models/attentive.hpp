#pragma once

#include <span>

#include "models/layer_reader.hpp"

// V-JEPA's attentive probe: ordinary blocks over a backbone's tokens, one read-out by a learned query, and a
// linear layer. Its weights have the names of Meta's code, behind a prefix.
namespace reelmark::models {

struct ProbeShape {
  std::int64_t width = 0;
  std::int64_t depth = 1;  // The read-out counts as a block.
  std::int64_t heads = 1;
  std::int64_t classes = 0;
  std::int64_t hidden = 4 * width;
  double epsilon = 1e-5;

  std::int64_t parameters() const;
  // Of one forward pass.
  double flops(std::int64_t tokens) const;
};

// What one codebase calls a probe's weights. The defaults are Meta's.
struct AttentiveKeys {
  std::string query = "pooler.query_tokens";
  std::string blocks = "pooler.blocks.";  // A block's keys start with this and its number.
  BlockKeys block;
  std::string readout = "pooler.cross_attention_block.";
  // It has no projection. Its first piece of `qkv` is the query's.
  BlockKeys readout_block = {.qkv_weights = {"xattn.q.weight", "xattn.kv.weight"},
                             .qkv_biases = {"xattn.q.bias", "xattn.kv.bias"}};
  std::string classifier = "linear";
};

struct AttentiveProbe {
  std::int64_t heads = 1;
  std::vector<nn::Block> blocks;
  std::string query;
  nn::Norm token_norm;
  std::string query_layer;
  std::string key_value_layer;
  nn::Mlp mlp;
  std::string classifier;
};

// The sizes that a checkpoint's weights show. The heads and the epsilon are left at their defaults.
ProbeShape measure_probe(const nn::WeightReader& reader, const AttentiveKeys& keys);

// Adds a probe's weights to `weights`, with `prefix` before their names.
AttentiveProbe take_probe(nn::WeightReader& reader, nn::WeightList& weights, const std::string& prefix,
                          const ProbeShape& shape, const AttentiveKeys& keys = {});

// Adds to `weights` a probe as the authors start it. Probes with one seed start alike, whatever their prefix.
AttentiveProbe draw_probe(nn::NamedTensors& weights, const std::string& prefix, const ProbeShape& shape,
                          std::uint64_t seed);

// From [batch, tokens, D] to fp32 [probes, batch, classes]. The probes have one shape. If they have no
// blocks, they go over the tokens together.
at::Tensor probe_logits(const nn::Context& context, std::span<const AttentiveProbe> probes,
                        const at::Tensor& tokens);

}  // namespace reelmark::models
