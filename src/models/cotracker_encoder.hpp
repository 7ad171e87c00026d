#pragma once

#include <optional>

#include "nn/weight_list.hpp"
#include "nn/weight_reader.hpp"

namespace reelmark::cotracker {

// A residual network with instance norms, which sees each frame alone.
class Encoder {
 public:
  Encoder(nn::WeightReader& reader, nn::WeightList& weights);

  // [frames, height, width, 3], from 0 to 255, to [frames, height / 4, width / 4, feature_width].
  at::Tensor operator()(const nn::Context& context, const at::Tensor& frames) const;

 private:
  struct Block {
    nn::Convolution first;
    nn::Convolution second;
    std::optional<nn::Convolution> shortcut;

    at::Tensor operator()(const nn::Context& context, const at::Tensor& x) const;
  };

  nn::Convolution stem_;
  std::vector<Block> blocks_;  // Two for each stage.
  nn::Convolution join_;
  nn::Convolution output_;
};

}  // namespace reelmark::cotracker
