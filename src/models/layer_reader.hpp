#pragma once

#include "nn/block.hpp"
#include "nn/weight_list.hpp"
#include "nn/weight_reader.hpp"

namespace reelmark::models {

// What one codebase calls the weights of a transformer block. The defaults are timm's, which most share.
struct BlockKeys {
  std::string attention_norm = "norm1";
  // The pieces of the query, key and value layer, in that order. Biases may be missing, all or one.
  Names qkv_weights = {"attn.qkv.weight"};
  Names qkv_biases = {"attn.qkv.bias"};
  std::string projection = "attn.proj";
  std::string attention_scale;  // LayerScale, if there is one.
  std::string mlp_norm = "norm2";
  std::string expand = "mlp.fc1";
  std::string contract = "mlp.fc2";
  std::string mlp_scale;
  std::string
      expand_linear;  // The half of a SwiGLU layer that has no SiLU, if it is stored apart from `expand`.
  std::string qkv_bias_mask;
  Names qk_norms;  // None, or the query's and the key's.

  // For three separate layers, each with a weight and a bias.
  void split_qkv(const std::string& query, const std::string& key, const std::string& value);
};

struct BlockSizes {
  std::int64_t width = 0;
  std::int64_t hidden = 0;  // The outputs of the MLP's first layer.
  std::int64_t heads = 1;
  double epsilon = 0;
  nn::Activation activation = nn::Activation::gelu;
  bool has_rms_norms = false;

  // The inputs of the MLP's second layer.
  std::int64_t activated() const { return hidden / (activation == nn::Activation::swiglu ? 2 : 1); }
};

// A weight's name in the network, and its key in the checkpoint.
struct Alias {
  std::string name;
  std::string key;
};

// Takes a network's layers from a checkpoint into its list of weights.
class LayerReader {
 public:
  static constexpr nn::Init transformer_init = nn::Init::normal(0.02);

  LayerReader(nn::WeightReader& reader, nn::WeightList& weights) : reader_(&reader), weights_(&weights) {}

  // The number of the layer that the next weights belong to, for layer-wise learning rates.
  int layer = 0;

  // Returns the weight's name.
  std::string vector(const Alias& alias, const std::vector<std::int64_t>& shape, nn::Fill fill,
                     nn::Init init = {});
  nn::Norm norm(const Alias& alias, std::int64_t width, double epsilon,
                nn::Weight::Role role = nn::Weight::Role::vector);
  // For a norm that the checkpoint lacks. It starts with gains of one and no bias.
  nn::Norm fresh_norm(const std::string& name, std::int64_t width, double epsilon,
                      nn::Weight::Role role = nn::Weight::Role::vector);
  // A tensor that is never trained: the checkpoint's if it has one, or else what `compute` gives.
  std::string constant(const Alias& alias, const std::vector<std::int64_t>& shape,
                       const std::function<at::Tensor()>& compute);
  // Freezing will pack this layer. `scale` names a weight that is already listed.
  nn::Linear linear(const Alias& alias, std::int64_t outputs, std::int64_t inputs, std::string scale = {});
  // The joined query, key and value layer. It is not packed.
  nn::Linear qkv(const Alias& block, const BlockKeys& names, const BlockKeys& keys, std::int64_t width);
  nn::Mlp mlp(const Alias& block, const BlockKeys& names, const BlockKeys& keys, const BlockSizes& sizes);
  // `block` has the prefixes of the names and of the keys.
  nn::Block block(const Alias& block, const BlockKeys& names, const BlockKeys& keys, const BlockSizes& sizes);

 private:
  void add(std::string name, std::vector<at::Tensor> pieces, nn::Init init, nn::Weight::Role role);
  nn::Linear unpacked(const Alias& alias, std::int64_t outputs, std::int64_t inputs);
  nn::Norm block_norm(const Alias& alias, const BlockSizes& sizes);
  nn::Linear expansion(const Alias& block, const BlockKeys& names, const BlockKeys& keys,
                       const BlockSizes& sizes);
  std::string layer_scale(const Alias& block, const std::string& name, const std::string& key,
                          std::int64_t width);

  nn::WeightReader* reader_;
  nn::WeightList* weights_;
};

}  // namespace reelmark::models
