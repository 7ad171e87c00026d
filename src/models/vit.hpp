#pragma once

#include <optional>

#include "models/backbone.hpp"
#include "models/positions.hpp"
#include "nn/block.hpp"

namespace reelmark::models {

// The one vision transformer, of which VideoMAE, MVD, UMT, CLIP, DINOv2 and V-JEPA 2 are settings.
struct Vit {
  enum class Pooling : std::uint8_t {
    norm_of_mean,  // The last norm follows the mean of the patches' tokens.
    mean_of_norm,
    first_token
  };

  std::int64_t width = 0;
  std::int64_t tubelet = 1;
  std::int64_t patch = 1;
  bool drops_odd_frames = false;  // Otherwise the last frame is repeated to fill its tubelet.
  bool per_frame = false;         // It attends within each frame, and not across the clip.

  nn::Linear patches;
  std::string class_token;     // The name of a weight, or empty if there is no class token.
  std::string class_position;  // A table whose first row is added to the class token.
  // The position table, [tokens, width]. At most one of `fixed_table` and `learned_table` is set.
  std::function<at::Tensor(TokenGrid)> fixed_table;
  std::function<at::Tensor(const nn::Params&, TokenGrid)> learned_table;
  std::function<at::Tensor(TokenGrid)> rotary_table;  // As nn::rotated takes it.
  std::optional<nn::Norm> first_norm;
  std::vector<nn::Block> blocks;
  nn::Norm last_norm;
  Pooling pooling = Pooling::norm_of_mean;

  std::int64_t token_weights = 0;  // The multiply-adds of the blocks' linear layers, for one token.
};

std::shared_ptr<const Backbone> vit_backbone(Vit vit);

}  // namespace reelmark::models
