#pragma once

#include <optional>

#include "architecture.hpp"
#include "positions.hpp"
#include "transformer.hpp"

// A transformer over all of a clip's patches at once, of which VideoMAE, MVD, UMT and CLIP are variants.
namespace reelmark {

// What one codebase calls the weights. Those of a block follow `blocks` and its number.
struct VitKeys {
  std::string patches;
  std::string blocks;
  std::string attention_norm;
  std::string attention;
  std::string projection;
  std::string mlp_norm;
  std::string expand;
  std::string contract;
  std::string class_token;
  std::string space_table;
  std::string time_table;
  std::string first_norm;

  std::string block(std::int64_t index) const { return blocks + std::to_string(index) + "."; }
};

struct VitSizes {
  std::int64_t width = 0;
  std::int64_t hidden = 0;
  std::int64_t tubelet = 1;
  std::int64_t patch = 1;
  std::int64_t depth = 0;
  std::int64_t heads = 1;
  double epsilon = 0;
};

// The weights as they are stored, and how they are used. A part that a variant lacks is undefined.
struct Vit {
  VitSizes sizes;
  at::Tensor kernel;  // [width, 3, tubelet, patch, patch]
  at::Tensor kernel_bias;
  at::Tensor class_token;
  std::function<at::Tensor(TokenGrid, std::int64_t width)> fixed_table;  // Or else these two:
  at::Tensor space_table;
  at::Tensor time_table;
  std::optional<LayerNorm> first_norm;
  std::vector<TransformerBlock> blocks;
  LayerNorm last_norm;
  bool mean_pooling = true;  // Of the patches' tokens; or else the first token is the feature.
  View view = View::videomae();

  // How its tuned weights are named.
  const VitKeys* tuned_keys = nullptr;
  std::string tuned_last_norm;
  bool tunes_key_bias = false;         // As CLIP's `in_proj_bias`; or else there are `q_bias` and `v_bias`.
  Json tuned_config = Json::object();  // What those names do not show.

  // Takes the sizes that the config and the weights' shapes give. The rest are defaults.
  void take_sizes(Parameters& weights, const VitKeys& keys, std::int64_t tubelet, double epsilon);
  // All but its query, key and value.
  TransformerBlock& take_block(Parameters& weights, const VitKeys& keys);
  void take_view(const Setting& config, std::int64_t frames, int side);
};

// Puts the class token, if it is defined, before tokens of [batch, count, width]. With a learned table, the
// class token has its first row.
at::Tensor with_class_token(const at::Tensor& tokens, const at::Tensor& class_token,
                            const at::Tensor& space_table);

std::unique_ptr<VideoNetwork> frozen_vit(Vit vit);
std::unique_ptr<Tunable> tunable_vit(const Vit& vit, const TuningStart& start);

}  // namespace reelmark
