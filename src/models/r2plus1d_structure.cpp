#include <ATen/ATen.h>
#include <fmt/format.h>

#include "r2plus1d.hpp"

namespace reelmark::r2plus1d {
namespace {

using Init = Parameters::Init;
using Over = Convolution::Over;

std::int64_t width_of(const Parameters& weights, const std::string& name, const std::string& norm,
                      std::int64_t usual) {
  return weights.measure({{name + ".weight", 0}, {norm + ".weight", 0}, {norm + ".running_var", 0}}, usual);
}

// Each frame with the channels of the frames two before and two after it.
at::Tensor with_neighbours(const at::Tensor& x) {
  const at::Tensor padded = at::constant_pad_nd(x, {0, 0, 0, 0, 0, 0, 2, 2});
  return at::cat({padded.narrow(1, 0, x.size(1)), x, padded.narrow(1, 4, x.size(1))}, -1);
}

}  // namespace

at::Tensor Convolution::planar(const at::Tensor& kernel, std::int64_t outputs, std::int64_t inputs) const {
  const bool fits = outputs == kernel.size(0) && inputs == kernel.size(1);
  const at::Tensor padded = fits ? kernel
                                 : at::constant_pad_nd(kernel, {0, 0, 0, 0, 0, 0, 0, inputs - kernel.size(1),
                                                                0, outputs - kernel.size(0)});
  if (over == Over::both) return padded.transpose(1, 2).flatten(1, 2);
  return padded.squeeze(over == Over::space ? 2 : 4);
}

Structure::Structure(Parameters& weights)
    : width(weights.size("width", width_of(weights, "stem.3", "stem.4", 64))),
      epsilon(weights.optional_number("batch_norm_eps", 1e-5)) {
  const std::int64_t first = width;
  const std::int64_t middle = width_of(weights, "stem.0", "stem.1", (45 * first + 63) / 64);
  stem_ = {take(weights, {.name = "stem.0", .norm = "stem.1", .stride = 2}, {middle, 3, 1, 7, 7}),
           take(weights, {.name = "stem.3", .norm = "stem.4", .over = Over::time}, {first, middle, 3, 1, 1})};
  for (int layer = 1; layer <= 4; ++layer) {
    const std::string name = fmt::format("layer{}", layer);
    const std::int64_t outputs =
        layer == 1 ? first
                   : width_of(weights, name + ".0.conv1.0.3", name + ".0.conv1.1", first << (layer - 1));
    take_block(weights, name + ".0", outputs, layer == 1 ? 1 : 2, layer == 4 && weights.layout() == "tclr");
    take_block(weights, name + ".1", outputs, 1, false);
  }
}

std::size_t Structure::take(Parameters& weights, Convolution convolution,
                            const std::vector<std::int64_t>& shape) {
  convolution.layer = block_count();
  convolution.weight = weights.take(convolution.name + ".weight", shape, Init::he);
  convolution.gain = weights.take(convolution.norm + ".weight", {shape[0]}, Init::ones);
  convolution.bias = weights.take(convolution.norm + ".bias", {shape[0]}, Init::zeros);
  convolution.mean = weights.take(convolution.norm + ".running_mean", {shape[0]}, Init::zeros);
  convolution.variance = weights.take(convolution.norm + ".running_var", {shape[0]}, Init::ones);
  convolutions.push_back(std::move(convolution));
  return convolutions.size() - 1;
}

void Structure::take_block(Parameters& weights, const std::string& name, std::int64_t outputs,
                           std::int64_t stride, bool dilated) {
  const std::int64_t inputs = std::exchange(width, outputs);
  Block& block = blocks_.emplace_back(Block{.time_stride = dilated ? 1 : stride});
  // As many parameters as one 3 x 3 x 3 convolution would have.
  const std::int64_t usual_middle = inputs * outputs * 27 / (inputs * 9 + outputs * 3);
  const auto take_factored = [&](const std::string& part, std::int64_t from, std::int64_t step) {
    const std::int64_t middle = width_of(weights, part + ".0.0", part + ".0.1", usual_middle);
    block.branch.push_back(take(weights, {.name = part + ".0.0", .norm = part + ".0.1", .stride = step},
                                {middle, from, 1, 3, 3}));
    block.branch.push_back(
        take(weights, {.name = part + ".0.3", .norm = part + ".1", .over = Over::time, .stride = step},
             {outputs, middle, 3, 1, 1}));
  };
  if (dilated) {
    block.branch.push_back(take(
        weights, {.name = name + ".conv1.0", .norm = name + ".conv1.1", .over = Over::both, .stride = stride},
        {outputs, inputs, 3, 3, 3}));
  } else {
    take_factored(name + ".conv1", inputs, stride);
  }
  take_factored(name + ".conv2", outputs, 1);
  if (stride > 1) {
    block.shortcut =
        take(weights, {.name = name + ".downsample.0", .norm = name + ".downsample.1", .stride = stride},
             {outputs, inputs, 1, 1, 1});
  }
}

at::Tensor Structure::map(const at::Tensor& clips, const Convolve& convolve) const {
  const auto run = [&](std::size_t index, const at::Tensor& x, ops::Finish finish) {
    const Over over = convolutions[index].over;
    const int axis = over == Over::time ? 2 : 0;  // Which is merged with the next.
    if (finish.residual.defined()) finish.residual = finish.residual.flatten(axis, axis + 1);
    const at::Tensor planes = (over == Over::both ? with_neighbours(x) : x).flatten(axis, axis + 1);
    return convolve(index, planes, finish).unflatten(axis, {x.size(axis), x.size(axis + 1)});
  };
  at::Tensor x = clips;
  for (const std::size_t index : stem_) x = run(index, x, {.activate = true});
  for (const Block& block : blocks_) {
    const at::Tensor residual =
        block.shortcut ? run(*block.shortcut, x.slice(1, 0, std::nullopt, block.time_stride).contiguous(), {})
                       : x;
    for (const std::size_t index : block.branch)
      x = run(index, x,
              {.residual = index == block.branch.back() ? residual : at::Tensor(), .activate = true});
  }
  return x.slice(4, 0, width);
}

at::Tensor Structure::steps(const at::Tensor& clips, const Convolve& convolve) const {
  return map(clips, convolve).mean({2, 3}, false, at::kFloat);
}

Model::Cost Structure::cost(const View& view) const {
  Model::Cost cost{.width = width, .steps = view.frames};
  std::array<std::int64_t, 2> sides = {view.crop.height, view.crop.width};
  const auto shrink = [](std::int64_t& size, std::int64_t stride) { size = (size + stride - 1) / stride; };
  const auto count = [&](const Convolution& layer) {
    cost.flops +=
        2 * static_cast<double>(layer.weight.numel()) * static_cast<double>(cost.steps * sides[0] * sides[1]);
  };
  const auto pass = [&](const std::vector<std::size_t>& indices) {
    for (const std::size_t index : indices) {
      const Convolution& layer = convolutions[index];
      shrink(cost.steps, layer.over == Over::time ? layer.stride : 1);
      for (std::int64_t& side : sides) shrink(side, layer.over == Over::time ? 1 : layer.stride);
      count(layer);
    }
  };
  pass(stem_);
  for (const Block& block : blocks_) {
    pass(block.branch);
    if (block.shortcut) count(convolutions[*block.shortcut]);
  }
  return cost;
}

}  // namespace reelmark::r2plus1d
