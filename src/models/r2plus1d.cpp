// R(2+1)D-18, with torchvision's names and the widths that the weights have, and its checkpoints' layouts.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "models/heads.hpp"

namespace reelmark::models {
namespace {

using Over = nn::Convolution::Over;

struct ResNetLayer {
  nn::Convolution convolution;
  std::int64_t weights = 0;  // In its kernel.
};

struct ResNetBlock {
  std::vector<ResNetLayer> branch;
  std::optional<ResNetLayer> shortcut;
  std::int64_t time_stride = 1;
  std::int64_t width = 0;  // Of its output.
};

class VideoResNet final : public Backbone {
 public:
  VideoResNet(std::vector<ResNetLayer> stem, std::vector<ResNetBlock> blocks, std::int64_t width)
      : stem_(std::move(stem)), blocks_(std::move(blocks)), width_(width) {}

  int depth() const override { return static_cast<int>(blocks_.size()); }

  std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& clips, Output output,
                                    std::span<const int> layers) const override {
    constexpr nn::Activation relu = nn::Activation::relu;
    at::Tensor x = clips.normalised(context.type);
    for (const ResNetLayer& layer : stem_)
      x = nn::convolution(context, layer.convolution, x, {.activation = relu});
    std::vector<Features> found;
    for (int number = 1; number <= layers.back(); ++number) {
      const ResNetBlock& block = blocks_[number - 1];
      const at::Tensor residual =
          block.shortcut ? nn::convolution(context, block.shortcut->convolution,
                                           x.slice(1, 0, std::nullopt, block.time_stride).contiguous())
                         : x;
      for (const ResNetLayer& layer : block.branch) {
        const at::Tensor added = &layer == &block.branch.back() ? residual : at::Tensor();
        x = nn::convolution(context, layer.convolution, x, {.residual = added, .activation = relu});
      }
      if (number != layers[found.size()]) continue;
      const at::Tensor map = x.slice(4, 0, block.width);
      const at::Tensor frames = map.mean({2, 3}, false, at::kFloat);
      found.push_back({.pooled = frames.mean(1),
                       .frames = frames,
                       .tokens = output == Output::tokens ? map.to(at::kFloat) : at::Tensor()});
    }
    return found;
  }

  Cost cost(const View& view) const override {
    Cost cost{.width = width_, .steps = view.frames};
    std::array<std::int64_t, 2> sides = {view.crop.height, view.crop.width};
    const auto shrink = [](std::int64_t& size, std::int64_t stride) { size = (size + stride - 1) / stride; };
    const auto count = [&](const ResNetLayer& layer) {
      cost.flops +=
          2 * static_cast<double>(layer.weights) * static_cast<double>(cost.steps * sides[0] * sides[1]);
    };
    const auto pass = [&](const std::vector<ResNetLayer>& layers) {
      for (const ResNetLayer& layer : layers) {
        const bool over_time = layer.convolution.over == Over::time;
        shrink(cost.steps, over_time ? layer.convolution.stride : 1);
        for (std::int64_t& side : sides) shrink(side, over_time ? 1 : layer.convolution.stride);
        count(layer);
      }
    };
    pass(stem_);
    for (const ResNetBlock& block : blocks_) {
      pass(block.branch);
      if (block.shortcut) count(*block.shortcut);
    }
    cost.tokens = cost.steps * sides[0] * sides[1];
    return cost;
  }

 private:
  std::vector<ResNetLayer> stem_;
  std::vector<ResNetBlock> blocks_;
  std::int64_t width_;
};

class R2Plus1dBuilder {
 public:
  explicit R2Plus1dBuilder(nn::WeightReader& reader) : reader_(reader) {
    width_ = reader.size("width", width_of("stem.3", "stem.4", 64),
                         "The stem and the first stage have this many channels, which is 64 as published.");
    epsilon_ = reader.optional_number("batch_norm_eps", 1e-5, {0, 64},
                                      "Batch norm adds this to the variance, and 1e-5 if nothing states it.");
  }

  NetworkDefinition build() {
    const std::int64_t first = width_;
    const std::int64_t middle = width_of("stem.0", "stem.1", (45 * first + 63) / 64);
    std::vector<ResNetLayer> stem = {
        take({.name = "stem.0", .stride = 2, .takes_pixels = true}, "stem.1", {middle, 3, 1, 7, 7}),
        take({.name = "stem.3", .over = Over::time}, "stem.4", {first, middle, 3, 1, 1})};
    for (int stage = 1; stage <= 4; ++stage) {
      const std::string name = fmt::format("layer{}", stage);
      const std::int64_t outputs =
          stage == 1 ? first : width_of(name + ".0.conv1.0.3", name + ".0.conv1.1", first << (stage - 1));
      take_block(name + ".0", outputs, stage == 1 ? 1 : 2, stage == 4 && reader_.layout() == "tclr");
      take_block(name + ".1", outputs, 1, false);
    }
    return {.backbone = std::make_shared<VideoResNet>(std::move(stem), blocks_, width_),
            .weights = std::move(weights_),
            .view = View::severe(),
            .width = width_,
            .depth = static_cast<int>(blocks_.size())};
  }

 private:
  std::int64_t width_of(const std::string& name, const std::string& norm, std::int64_t fallback) const {
    return reader_.measure({{name + ".weight", 0}, {norm + ".weight", 0}, {norm + ".running_var", 0}},
                           fallback);
  }

  ResNetLayer take(nn::Convolution convolution, const std::string& norm,
                   const std::vector<std::int64_t>& shape) {
    using Role = nn::Weight::Role;
    const auto add = [&](const std::string& name, at::IntArrayRef sizes, nn::Fill fill, nn::Init init,
                         Role role) {
      weights_.add({.name = name,
                    .pieces = {reader_.take(name, sizes.vec(), fill)},
                    .init = init,
                    .role = role,
                    .layer = static_cast<int>(blocks_.size())});
    };
    const std::int64_t count = c10::multiply_integers(shape);
    const double fan_out = static_cast<double>(count) / static_cast<double>(shape[1]);
    add(convolution.name + ".weight", shape, nn::Fill::he, nn::Init::normal(std::sqrt(2 / fan_out)),
        Role::matrix);
    add(norm + ".weight", shape[0], nn::Fill::ones, nn::Init::constant(1), Role::batch_norm);
    add(norm + ".bias", shape[0], nn::Fill::zeros, {}, Role::batch_norm);
    add(norm + ".running_mean", shape[0], nn::Fill::zeros, {}, Role::statistic);
    add(norm + ".running_var", shape[0], nn::Fill::ones, nn::Init::constant(1), Role::statistic);
    convolution.batch_norm = nn::Norm{.name = norm, .epsilon = epsilon_};
    weights_.pack(convolution);
    return {.convolution = std::move(convolution), .weights = count};
  }

  void take_block(const std::string& name, std::int64_t outputs, std::int64_t stride, bool dilated) {
    const std::int64_t inputs = std::exchange(width_, outputs);
    ResNetBlock& block =
        blocks_.emplace_back(ResNetBlock{.time_stride = dilated ? 1 : stride, .width = outputs});
    // As many parameters as one 3 x 3 x 3 convolution would have.
    const std::int64_t default_middle = inputs * outputs * 27 / (inputs * 9 + outputs * 3);
    const auto take_factored = [&](const std::string& part, std::int64_t from, std::int64_t step) {
      const std::int64_t middle = width_of(part + ".0.0", part + ".0.1", default_middle);
      block.branch.push_back(
          take({.name = part + ".0.0", .stride = step}, part + ".0.1", {middle, from, 1, 3, 3}));
      block.branch.push_back(take({.name = part + ".0.3", .over = Over::time, .stride = step}, part + ".1",
                                  {outputs, middle, 3, 1, 1}));
    };
    if (dilated) {
      block.branch.push_back(take({.name = name + ".conv1.0", .over = Over::both, .stride = stride},
                                  name + ".conv1.1", {outputs, inputs, 3, 3, 3}));
    } else {
      take_factored(name + ".conv1", inputs, stride);
    }
    take_factored(name + ".conv2", outputs, 1);
    if (stride > 1) {
      block.shortcut = take({.name = name + ".downsample.0", .stride = stride}, name + ".downsample.1",
                            {outputs, inputs, 1, 1, 1});
    }
  }

  nn::WeightReader& reader_;
  std::int64_t width_;  // Of the last layer taken.
  double epsilon_;
  nn::WeightList weights_;
  std::vector<ResNetBlock> blocks_;
};

NetworkDefinition build_r2plus1d(nn::WeightReader& reader) {
  if (reader.layout() == "ctp" && !reader.config().has("batch_norm_eps"))
    reader.assume("SEVERE's batch_norm_eps of 1e-5 (Tubelet-Contrast pretrains with 1e-3)");
  return R2Plus1dBuilder(reader).build();
}

using Replacements = std::initializer_list<std::pair<const char*, const char*>>;

std::string replaced(std::string name, Replacements replacements) {
  for (const auto& [from, to] : replacements) boost::replace_first(name, from, to);
  return name;
}

// torchvision's children in an nn.Sequential, as RSPNet and Pretext-Contrast keep them.
std::string numbered_name(const std::string& name) {
  return replaced(name, {{"stem.", "0."}, {"layer", ""}});
}

std::string ctp_name(const std::string& name) {
  return replaced(name, {{"stem.0.", "stem.conv_s."},
                         {"stem.1.", "stem.bn_s."},
                         {"stem.3.", "stem.conv_t."},
                         {"stem.4.", "stem.bn_t."},
                         {".0.0.", ".conv_s."},
                         {".0.1.", ".bn_s."},
                         {".0.3.", ".conv_t."},
                         {"conv1.1.", "bn1."},
                         {"conv2.1.", "bn2."},
                         {"downsample.0.", "downsample.conv."},
                         {"downsample.1.", "downsample_bn."}});
}

// TCLR has a weight of its own, and lacks the two that it replaces. Either sign is enough.
bool is_tclr(const nn::WeightReader& reader) {
  const std::string part = "layer4.0.conv1.";
  return reader.has(part + "0.weight") ||
         (reader.has(part + "1.weight") && !reader.has(part + "0.0.weight") &&
          !reader.has(part + "0.3.weight"));
}

}  // namespace

Architecture r2plus1d_architecture() {
  return {.name = "r2plus1d_18",
          .family = Model::Family::convolutional,
          .anchors = {"stem.3.weight", "layer1.0.conv1.0.0.weight"},
          .unused = {"fc."},
          .layouts = {{.name = "torchvision"},
                      {.name = "sequential",
                       .anchors = {"1.0.conv1.0.0.weight", "2.0.conv1.0.0.weight"},
                       .spell = numbered_name,
                       .unused = {"6."}},
                      {.name = "ctp",
                       .anchors = {"stem.conv_t.weight", "layer1.0.conv1.conv_s.weight"},
                       .spell = ctp_name},
                      {.name = "tclr", .shows = is_tclr, .colours = "channels = 'bgr'\nmean = 0\nstd = 1"}},
          .head_name = "fc",
          .build = build_r2plus1d};
}

}  // namespace reelmark::models
