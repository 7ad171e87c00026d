#pragma once

#include <span>

#include "nn/attention.hpp"

// The pre-norm transformer block, of which every transformer here is made.
namespace reelmark::nn {

// The tokens to which each branch of a transformer is added. They stay in fp32, because the small branches of
// late blocks would be rounded away in 16 bits.
class ResidualStream {
 public:
  explicit ResidualStream(const at::Tensor& tokens) : values_(tokens.to(stream_type(tokens.scalar_type()))) {}

  // Adds linear(layer, x), times `factor` if that is defined.
  void add(const Context& context, const Linear& layer, const at::Tensor& x, const at::Tensor& factor = {});
  // The tokens' layer norm, in the context's type.
  at::Tensor normed(const Context& context, const Norm& norm);
  const at::Tensor& values();

 private:
  at::Tensor values_;
  at::Tensor pending_;  // On a GPU a branch waits here for the next norm, since one kernel does both.
};

struct Attention {
  // For attention to other tokens than the stream's own.
  struct Cross {
    Norm norm;
    Linear key_value;
  };

  std::int64_t heads = 1;
  Norm norm;
  Linear qkv;  // With `cross`, only the query.
  Linear projection;
  std::optional<Cross> cross;
  // The norms of the queries and of the keys, over all heads' channels together.
  std::optional<std::array<Norm, 2>> qk_norms;
};

struct Mlp {
  Norm norm;
  Linear expand;
  Linear contract;
  Activation activation = Activation::gelu;
};

struct Block {
  Attention attention;
  Mlp mlp;
};

// Each tensor may be undefined.
struct AttentionInputs {
  Rotary rotary;
  at::Tensor mask;    // As nn::attention takes it.
  at::Tensor others;  // The tokens that cross-attention looks at.
};

// The stream is [batch, tokens, D]. A `factor` scales the branch, as in stochastic depth.
void add_attention(const Context& context, const Attention& layer, ResidualStream& stream,
                   const AttentionInputs& inputs = {}, const at::Tensor& factor = {});
void add_mlp(const Context& context, const Mlp& layer, ResidualStream& stream, const at::Tensor& factor = {});
// The MLP's activations, before its last layer.
at::Tensor mlp_hidden(const Context& context, const Mlp& layer, ResidualStream& stream);

// The factors of a block's two branches. Both are undefined if no path is dropped.
struct PathFactors {
  at::Tensor attention;
  at::Tensor mlp;
};

// Draws stochastic depth for `depth` blocks, for each of the sequences in `tokens`.
std::vector<PathFactors> drop_paths(const Training& training, std::int64_t depth, const at::Tensor& tokens);

void apply_block(const Context& context, const Block& block, ResidualStream& stream,
                 const AttentionInputs& inputs = {}, const PathFactors& factors = {});
// How many of the blocks to compute twice, to keep within the training's `activation_bytes`. They are the
// first ones, since the others' activations are gone by their turn.
std::size_t blocks_to_recompute(const Context& context, std::span<const Block> blocks,
                                ResidualStream& stream);
// One after another, with a pair of factors for each. It heeds the training's `activation_bytes`.
void apply_blocks(const Context& context, std::span<const Block> blocks, ResidualStream& stream,
                  const AttentionInputs& inputs, std::span<const PathFactors> factors);

}  // namespace reelmark::nn
