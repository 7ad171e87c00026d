#pragma once

#include <optional>

#include "models/backbone.hpp"
#include "nn/layers.hpp"

namespace reelmark::models {

// The one residual network, of which R(2+1)D, R3D, MC3 and the image ResNet are settings.
struct ResNet {
  // A convolution with its batch norm.
  struct Layer {
    nn::Convolution convolution;
    std::int64_t weights = 0;  // In its kernel.
    std::int64_t outputs = 0;
  };

  // A ReLU follows each layer of the branch. The last one comes after the shortcut is added.
  struct Block {
    std::vector<Layer> branch;
    std::optional<Layer> shortcut;
  };

  std::vector<Layer> stem;
  bool stem_pools = false;  // A 3 x 3 max pool with a stride of 2 then ends the stem.
  std::vector<Block> blocks;

  std::int64_t width() const { return (blocks.empty() ? stem : blocks.back().branch).back().outputs; }
};

std::shared_ptr<const Backbone> resnet_backbone(ResNet resnet);

}  // namespace reelmark::models
