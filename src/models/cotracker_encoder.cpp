#include "models/cotracker_layers.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>


namespace reelmark::cotracker {

namespace {

// ATen's instance norm would move the channels first.
at::Tensor instance_normed(const nn::Context& context, const nn::Convolution& layer, const at::Tensor& x) {
  const at::Tensor y = nn::convolution(context, layer, x);
  y.sub_(y.mean({1, 2}, true));
  return y.mul_((y * y).mean({1, 2}, true).add_(1e-5).rsqrt_());
}

}  // namespace

at::Tensor Encoder::Block::operator()(const nn::Context& context, const at::Tensor& x) const {
  const at::Tensor y = instance_normed(context, second, instance_normed(context, first, x).relu_()).relu_();
  return y.add_(shortcut ? instance_normed(context, *shortcut, x) : x).relu_();
}

Encoder::Encoder(nn::WeightReader& reader, nn::WeightList& weights) {
  const auto take = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs,
                        std::int64_t kernel, std::int64_t stride = 1) {
    const nn::Convolution layer{.name = name, .stride = stride, .takes_pixels = inputs == 3};
    weights.add({.name = name + ".weight",
                 .pieces = {reader.take(name + ".weight", {outputs, inputs, kernel, kernel}, nn::Fill::he)}});
    weights.add(
        {.name = name + ".bias", .pieces = {reader.take(name + ".bias", {outputs}, nn::Fill::zeros)}});
    weights.pack(layer);
    return layer;
  };
  stem_ = take("fnet.conv1", stage_widths[0], 3, 7, 2);
  join_ = take("fnet.conv2", 2 * feature_width, joined_width, 3);
  output_ = take("fnet.conv3", feature_width, 2 * feature_width, 1);
  std::int64_t inputs = stage_widths[0];
  for (std::size_t index = 0; index < 2 * stage_widths.size(); ++index) {
    const std::string name = fmt::format("fnet.layer{}.{}.", index / 2 + 1, index % 2);
    const std::int64_t width = stage_widths[index / 2];
    const bool halves = index > 0 && index % 2 == 0;
    Block block{.first = take(name + "conv1", width, inputs, 3, halves ? 2 : 1),
                .second = take(name + "conv2", width, width, 3)};
    if (halves) block.shortcut = take(name + "downsample.0", width, inputs, 1, 2);
    blocks_.push_back(std::move(block));
    inputs = width;
  }
}

at::Tensor Encoder::operator()(const nn::Context& context, const at::Tensor& frames) const {
  const std::array<std::int64_t, 2> size = {frames.size(1) / feature_stride, frames.size(2) / feature_stride};
  at::Tensor x = instance_normed(context, stem_, frames / 127.5 - 1).relu_();
  std::vector<at::Tensor> stages;
  for (std::size_t index = 0; index < blocks_.size(); index += 2) {
    x = blocks_[index + 1](context, blocks_[index](context, x));
    stages.push_back(at::upsample_bilinear2d(x.permute({0, 3, 1, 2}), size, true).permute({0, 2, 3, 1}));
  }
  return nn::convolution(context, output_, instance_normed(context, join_, at::cat(stages, 3)).relu_());
}

}  // namespace reelmark::cotracker
