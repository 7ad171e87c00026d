#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <mutex>

#include "parameters.hpp"
#include "reelmark/ops/ops.hpp"

// The parts that vision transformers share.
namespace reelmark {

struct Linear {
  at::Tensor weight;  // These two, until prepare() makes them a layer.
  at::Tensor bias;
  ops::Linear layer;

  static Linear take(Parameters& weights, const std::string& name, std::int64_t outputs, std::int64_t inputs);
  void prepare(const at::TensorOptions& options);
  at::Tensor operator()(const at::Tensor& x, const ops::Finish& finish = {}) const {
    return layer(x, finish);
  }
};

struct LayerNorm {
  at::Tensor weight;
  at::Tensor bias;
  double epsilon = 0;

  static LayerNorm take(Parameters& weights, const std::string& name, std::int64_t width, double epsilon);
  void prepare(const at::TensorOptions& options);
  at::Tensor operator()(const at::Tensor& x) const;
};

// CLIP's activation is x * sigmoid(this * x).
constexpr double quick_gelu_slope = 1.702;

// [batch, frames, height, width, 3] to [batch, time, rows, columns, pixels]. Pixels past the last whole patch
// are dropped, and the last frame is repeated to fill its tubelet.
at::Tensor patches_of(at::Tensor clips, std::int64_t tubelet, std::int64_t patch);
// [width, 3, tubelet, patch, patch] to the matrix that takes those pixels.
at::Tensor patch_matrix(const at::Tensor& kernel);

// A convolution whose stride is its kernel, which is one matrix product.
class PatchEmbedding {
 public:
  // `weight` is [width, 3, tubelet, patch, patch].
  PatchEmbedding() = default;
  PatchEmbedding(const at::Tensor& weight, const at::Tensor& bias);

  std::int64_t patch() const { return patch_; }
  void prepare(const at::TensorOptions& options);
  // [batch, frames, height, width, 3] to [batch, time, rows, columns, D].
  at::Tensor operator()(const at::Tensor& clips) const;

 private:
  Linear projection_;
  std::int64_t tubelet_ = 1;
  std::int64_t patch_ = 1;
};

// Pre-norm attention and MLP.
struct TransformerBlock {
  std::int64_t heads = 1;
  LayerNorm attention_norm;
  std::vector<at::Tensor> qkv_weights;  // Pieces, in the order query, key, value, until prepare() joins them.
  std::vector<at::Tensor> qkv_biases;
  Linear qkv;
  Linear projection;
  at::Tensor attention_scale;  // LayerScale, if any.
  LayerNorm mlp_norm;
  Linear expand;
  Linear contract;
  at::Tensor mlp_scale;
  bool swiglu = false;
  bool quick_gelu = false;

  // transformers' separate query, key and value, with whichever form of their biases `name` has.
  void take_separate_qkv(Parameters& weights, const std::string& name, std::int64_t width);
  // VideoMAE's `q_bias` and `v_bias`. A key bias would cancel in the softmax.
  void take_query_and_value_biases(Parameters& weights, const std::string& name, std::int64_t width);

  // The last block of a network that keeps only its first token must say so.
  void prepare(const at::TensorOptions& options, bool first_only = false);

  // These take [batch, tokens, D].
  at::Tensor operator()(const at::Tensor& x) const;
  // The output's first token alone, as [batch, 1, D].
  at::Tensor first_token(const at::Tensor& x) const;
  // The output's means over `spans` equal runs of the tokens from `first` on, as [batch, spans, D].
  at::Tensor means(const at::Tensor& x, std::int64_t spans, std::int64_t first = 0) const;

  at::Tensor after_attention(const at::Tensor& x) const;
  at::Tensor hidden(const at::Tensor& y) const;
};

// The config's number of heads, or the published networks' for this width.
std::int64_t attention_heads(Parameters& weights, std::int64_t width, const Names& activations = {"gelu"});

// Position tables, each made once for the input shape that needs it.
class PositionTables {
 public:
  at::Tensor get(const std::vector<std::int64_t>& shape, const std::function<at::Tensor()>& make) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::vector<std::int64_t>, at::Tensor> tables_;
};

}  // namespace reelmark
