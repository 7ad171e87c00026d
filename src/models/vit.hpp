#pragma once

#include <optional>

#include "models/attention_pool.hpp"
#include "models/backbone.hpp"
#include "models/positions.hpp"
#include "nn/block.hpp"

namespace reelmark::models {

// The one vision transformer, of which each family in families/ is a setting.
struct Vit {
  enum class Pooling : std::uint8_t {
    norm_of_mean,  // The last norm follows the mean of the patches' tokens.
    mean_of_norm,
    first_token,
    attention  // The `pool` attends to all the tokens, after the last norm.
  };

  std::int64_t width = 0;
  std::int64_t tubelet = 1;
  std::int64_t patch = 1;
  bool drops_odd_frames = false;  // Otherwise the last frame is repeated to fill its tubelet.
  bool per_frame = false;         // It attends within each frame, and not across the clip.

  nn::Linear patches;
  // V-JEPA 2.1 adds a weight to every patch's token, and has another layer and weight for a single frame.
  struct Modalities {
    std::string video_embedding;
    std::string image_embedding;
    nn::Linear image_patches;
  };
  std::optional<Modalities> modalities;

  // The class token and then the registers precede the patches. Each name is empty if there is none.
  std::string class_token;
  std::string registers;
  std::int64_t register_count = 0;
  std::string prefix_table;  // Its first `prefix_rows` rows are added to as many of those tokens.
  std::int64_t prefix_rows = 0;
  // The patches' position table, [tokens, width]. At most one of `fixed_table` and `learned_table` is set.
  std::function<at::Tensor(TokenGrid)> fixed_table;
  std::function<at::Tensor(const nn::Params&, TokenGrid)> learned_table;
  // The patches' nn::Rotary. The table is made once, so it may use no weight that is trained.
  std::function<at::Tensor(const nn::Params&, TokenGrid)> rotary_table;
  std::int64_t rotary_gap = 1;
  std::optional<nn::Norm> first_norm;
  std::vector<nn::Block> blocks;
  std::optional<nn::Norm> last_norm;
  std::map<int, nn::Norm> layer_norms;  // For the layers that have their own in place of the last norm.
  Pooling pooling = Pooling::norm_of_mean;
  AttentionPool pool;

  std::int64_t feature_width = 0;
  std::int64_t token_weights = 0;  // The multiply-adds of the blocks' linear layers, for one token.

  std::int64_t prefix_tokens() const { return (class_token.empty() ? 0 : 1) + register_count; }
  // Whether the last block can compute the feature from its first token's query alone.
  bool has_first_token_shortcut() const {
    return pooling == Pooling::first_token && !rotary_table && !blocks.back().attention.qk_norms;
  }
};

std::shared_ptr<const Backbone> vit_backbone(Vit vit);

}  // namespace reelmark::models
