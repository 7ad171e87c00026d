#pragma once

#include "models/architecture.hpp"
#include "models/resnet.hpp"

namespace reelmark::models {

// Builds a ResNet from a checkpoint, layer by layer, with the widths that the weights have.
class ResNetBuilder {
 public:
  // `stem` and `norm` name the layer that ends the stem, whose weights show the first stage's width.
  ResNetBuilder(nn::WeightReader& reader, const std::string& stem, const std::string& norm);

  ResNet resnet;
  nn::Fill fill = nn::Fill::he;  // For the kernels of a frozen random network.

  std::int64_t first_width() const { return first_width_; }
  // The outputs of the convolution `name` with the batch norm `norm`.
  std::int64_t width_of(const std::string& name, const std::string& norm, std::int64_t fallback) const;
  // `shape` is the kernel's. The weights belong to the last block of `resnet`, or else to the stem.
  ResNet::Layer take(nn::Convolution convolution, const std::string& norm,
                     const std::vector<std::int64_t>& shape);

  NetworkDefinition finish(const View& view);

 private:
  nn::WeightReader* reader_;
  std::int64_t first_width_;
  double epsilon_;
  nn::WeightList weights_;
};

// For a layout's `spell`: the name with the first occurrence of each text replaced, in turn.
std::string replaced(std::string name,
                     std::initializer_list<std::pair<const char*, const char*>> replacements);

}  // namespace reelmark::models
