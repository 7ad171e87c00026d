#include "models/resnet.hpp"

#include <ATen/ATen.h>

namespace reelmark::models {
namespace {

class ResidualNetwork final : public Backbone {
 public:
  explicit ResidualNetwork(ResNet resnet) : resnet_(std::move(resnet)) {}

  int depth() const override { return static_cast<int>(resnet_.blocks.size()); }

  std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& clips, Output output,
                                    std::span<const int> layers) const override {
    constexpr nn::Activation relu = nn::Activation::relu;
    at::Tensor x = clips.normalised(context.type);
    for (const ResNet::Layer& layer : resnet_.stem)
      x = nn::convolution(context, layer.convolution, x, {.activation = relu});
    if (resnet_.stem_pools) x = nn::max_pool(context, x);
    std::vector<Features> found;
    for (int number = 1; number <= layers.back(); ++number) {
      const ResNet::Block& block = resnet_.blocks[number - 1];
      const at::Tensor residual =
          block.shortcut ? nn::convolution(context, block.shortcut->convolution, x) : x;
      for (const ResNet::Layer& layer : block.branch) {
        const at::Tensor added = &layer == &block.branch.back() ? residual : at::Tensor();
        x = nn::convolution(context, layer.convolution, x, {.residual = added, .activation = relu});
      }
      if (number != layers[found.size()]) continue;
      const at::Tensor map = x.slice(4, 0, block.branch.back().outputs);
      const at::Tensor frames = map.mean({2, 3}, false, at::kFloat);
      found.push_back({.pooled = frames.mean(1),
                       .frames = frames,
                       .tokens = output == Output::tokens ? map.to(at::kFloat) : at::Tensor()});
    }
    return found;
  }

  Cost cost(const View& view) const override {
    Cost cost{.width = resnet_.width(), .steps = view.frames};
    std::int64_t rows = view.crop.height;
    std::int64_t columns = view.crop.width;
    const auto shrink = [&](std::int64_t time_stride, std::int64_t stride) {
      cost.steps = (cost.steps + time_stride - 1) / time_stride;
      rows = (rows + stride - 1) / stride;
      columns = (columns + stride - 1) / stride;
      cost.tokens = cost.steps * rows * columns;
    };
    const auto count = [&](const ResNet::Layer& layer) {
      cost.flops += 2 * static_cast<double>(layer.weights) * static_cast<double>(cost.tokens);
    };
    const auto pass = [&](const std::vector<ResNet::Layer>& layers) {
      for (const ResNet::Layer& layer : layers) {
        shrink(layer.convolution.time_stride, layer.convolution.stride);
        count(layer);
      }
    };
    pass(resnet_.stem);
    if (resnet_.stem_pools) shrink(1, 2);
    for (const ResNet::Block& block : resnet_.blocks) {
      pass(block.branch);
      if (block.shortcut) count(*block.shortcut);
      cost.maps.push_back(cost.tokens * block.branch.back().outputs);
    }
    return cost;
  }

 private:
  ResNet resnet_;
};

}  // namespace

std::shared_ptr<const Backbone> resnet_backbone(ResNet resnet) {
  return std::make_shared<ResidualNetwork>(std::move(resnet));
}

}  // namespace reelmark::models
