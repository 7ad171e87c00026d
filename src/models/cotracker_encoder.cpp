#include "cotracker_encoder.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <utility>

#include "cotracker_sizes.hpp"

namespace reelmark::cotracker {

Encoder::Convolution Encoder::Convolution::take(Parameters& weights, const std::string& name,
                                                std::int64_t outputs, std::int64_t inputs,
                                                std::int64_t kernel, std::int64_t stride) {
  return {.weight = weights.take(name + ".weight", {outputs, inputs, kernel, kernel}, Parameters::Init::he),
          .bias = weights.take(name + ".bias", {outputs}, Parameters::Init::zeros),
          .stride = stride};
}

void Encoder::Convolution::prepare(const at::TensorOptions& options) {
  layer = ops::Convolution(std::exchange(weight, {}), std::exchange(bias, {}), {stride, stride}, options);
}

// ATen's instance norm would move the channels first.
at::Tensor Encoder::Convolution::normalised(const at::Tensor& x) const {
  const at::Tensor y = layer(x);
  y.sub_(y.mean({1, 2}, true));
  return y.mul_((y * y).mean({1, 2}, true).add_(1e-5).rsqrt_());
}

at::Tensor Encoder::Block::operator()(const at::Tensor& x) const {
  const at::Tensor y = second.normalised(first.normalised(x).relu_()).relu_();
  return y.add_(shortcut ? shortcut->normalised(x) : x).relu_();
}

Encoder::Encoder(Parameters& weights)
    : stem_(Convolution::take(weights, "fnet.conv1", stage_widths[0], 3, 7, 2)),
      join_(Convolution::take(weights, "fnet.conv2", 2 * feature_width, joined_width, 3)),
      output_(Convolution::take(weights, "fnet.conv3", feature_width, 2 * feature_width, 1)) {
  std::int64_t inputs = stage_widths[0];
  for (std::size_t index = 0; index < 2 * stage_widths.size(); ++index) {
    const std::string name = fmt::format("fnet.layer{}.{}.", index / 2 + 1, index % 2);
    const std::int64_t width = stage_widths[index / 2];
    const bool halves = index > 0 && index % 2 == 0;
    Block block{.first = Convolution::take(weights, name + "conv1", width, inputs, 3, halves ? 2 : 1),
                .second = Convolution::take(weights, name + "conv2", width, width, 3)};
    if (halves) block.shortcut = Convolution::take(weights, name + "downsample.0", width, inputs, 1, 2);
    blocks_.push_back(std::move(block));
    inputs = width;
  }
}

void Encoder::prepare(const at::TensorOptions& options) {
  for (Convolution* convolution : {&stem_, &join_, &output_}) convolution->prepare(options);
  for (Block& block : blocks_) {
    block.first.prepare(options);
    block.second.prepare(options);
    if (block.shortcut) block.shortcut->prepare(options);
  }
}

at::Tensor Encoder::operator()(const at::Tensor& frames) const {
  const std::array<std::int64_t, 2> size = {frames.size(1) / feature_stride, frames.size(2) / feature_stride};
  at::Tensor x = stem_.normalised(frames / 127.5 - 1).relu_();
  std::vector<at::Tensor> stages;
  for (std::size_t index = 0; index < blocks_.size(); index += 2) {
    x = blocks_[index + 1](blocks_[index](x));
    stages.push_back(at::upsample_bilinear2d(x.permute({0, 3, 1, 2}), size, true).permute({0, 2, 3, 1}));
  }
  return output_.layer(join_.normalised(at::cat(stages, 3)).relu_());
}

}  // namespace reelmark::cotracker
