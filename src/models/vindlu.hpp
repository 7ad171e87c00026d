#pragma once

#include "models/vit.hpp"

namespace reelmark::models {

// BEiT on each frame, with attention over time beside each block.
struct Vindlu {
  struct Layer {
    std::string bias_table;  // As relative_position_bias takes it.
    nn::Attention temporal;  // Among the tokens that have the same place in their frames.
  };

  Vit beit;  // Its patches, class token, blocks and last norm.
  std::vector<Layer> layers;
  bool temporal_comes_first = false;
  std::string time_table;  // [1, frames, 1, width]
  std::optional<nn::Norm> token_norm;
};

std::shared_ptr<const Backbone> vindlu_backbone(Vindlu vindlu);

}  // namespace reelmark::models
