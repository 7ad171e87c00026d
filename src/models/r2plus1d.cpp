// R(2+1)D-18, with torchvision's keys.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include <optional>

#include "architecture.hpp"
#include "reelmark/ops/ops.hpp"

namespace reelmark {
namespace {

using Init = Parameters::Init;

// A convolution over space or over time, with its batch norm folded in. Activations stay
// [batch, time, height, width, channels], of which either kind is a channels-last 2-D convolution.
class Convolution {
 public:
  enum class Over : std::uint8_t { space, time };

  struct Shape {
    Over over;
    std::int64_t inputs;
    std::int64_t outputs;
    std::int64_t kernel;
    std::int64_t stride;
  };

  Convolution(Parameters& weights, const std::string& name, const std::string& norm, Shape shape)
      : shape_(shape) {
    const std::int64_t k = shape.kernel;
    const std::int64_t outputs = shape.outputs;
    weight_ =
        weights.take(name + ".weight",
                     shape.over == Over::space ? std::vector<std::int64_t>{outputs, shape.inputs, 1, k, k}
                                               : std::vector<std::int64_t>{outputs, shape.inputs, k, 1, 1},
                     Init::he);
    gain_ = weights.take(norm + ".weight", {outputs}, Init::ones);
    bias_ = weights.take(norm + ".bias", {outputs}, Init::zeros);
    mean_ = weights.take(norm + ".running_mean", {outputs}, Init::zeros);
    variance_ = weights.take(norm + ".running_var", {outputs}, Init::ones);
  }

  // Channels of zeros round up every width but that of the pixels.
  void prepare(const at::TensorOptions& options, bool takes_pixels = false) {
    const auto missing = [](std::int64_t width) { return -width & (ops::Convolution::channel_step - 1); };
    const bool spatial = shape_.over == Over::space;
    const at::Tensor scale = gain_.to(at::kFloat) / (variance_.to(at::kFloat) + 1e-5).sqrt();
    const at::Tensor bias = bias_.to(at::kFloat) - mean_.to(at::kFloat) * scale;
    const at::Tensor weight = weight_.to(at::kFloat).squeeze(spatial ? 2 : 4) * scale.view({-1, 1, 1, 1});
    const std::int64_t more_inputs = takes_pixels ? 0 : missing(shape_.inputs);
    layer_ = ops::Convolution(
        at::constant_pad_nd(weight, {0, 0, 0, 0, 0, more_inputs, 0, missing(shape_.outputs)}),
        at::constant_pad_nd(bias, {0, missing(shape_.outputs)}), {shape_.stride, spatial ? shape_.stride : 1},
        options);
    weight_.reset();
  }

  at::Tensor operator()(const at::Tensor& x, ops::Finish finish = {}) const {
    const int axis = shape_.over == Over::space ? 0 : 2;  // Which is merged with the next.
    if (finish.residual.defined()) finish.residual = finish.residual.flatten(axis, axis + 1);
    return layer_(x.flatten(axis, axis + 1), finish).unflatten(axis, {x.size(axis), x.size(axis + 1)});
  }

 private:
  Shape shape_;
  ops::Convolution layer_;
  at::Tensor weight_;
  at::Tensor bias_;
  at::Tensor gain_;
  at::Tensor mean_;
  at::Tensor variance_;
};

using Over = Convolution::Over;

std::int64_t width_of(const Parameters& weights, const std::string& name, const std::string& norm,
                      std::int64_t usual) {
  return weights.measure({{name + ".weight", 0}, {norm + ".weight", 0}, {norm + ".running_var", 0}}, usual);
}

// Space, then time. `name` holds the two and the batch norm between them; `norm` follows.
struct Factored {
  Convolution space;
  Convolution time;

  Factored(Parameters& weights, const std::string& name, const std::string& norm, Convolution::Shape first,
           std::int64_t outputs, std::int64_t time_stride)
      : space(weights, name + ".0", name + ".1", first),
        time(weights, name + ".3", norm,
             {.over = Over::time,
              .inputs = first.outputs,
              .outputs = outputs,
              .kernel = 3,
              .stride = time_stride}) {}

  void prepare(const at::TensorOptions& options, bool takes_pixels = false) {
    space.prepare(options, takes_pixels);
    time.prepare(options);
  }

  at::Tensor operator()(const at::Tensor& x, const at::Tensor& residual = {}) const {
    return time(space(x, {.activate = true}), {.residual = residual, .activate = true});
  }
};

class Block {
 public:
  Block(Parameters& weights, const std::string& name, std::int64_t inputs, std::int64_t outputs,
        std::int64_t stride) {
    // As many parameters as one 3 x 3 x 3 convolution would have.
    const std::int64_t usual_middle = inputs * outputs * 27 / (inputs * 9 + outputs * 3);
    const auto add = [&](const std::string& part, std::int64_t from, std::int64_t step) {
      const std::int64_t middle = width_of(weights, part + ".0.0", part + ".0.1", usual_middle);
      const Convolution::Shape first{
          .over = Over::space, .inputs = from, .outputs = middle, .kernel = 3, .stride = step};
      branch_.emplace_back(weights, part + ".0", part + ".1", first, outputs, step);
    };
    add(name + ".conv1", inputs, stride);
    add(name + ".conv2", outputs, 1);
    if (stride > 1) {
      shortcut_.emplace(
          weights, name + ".downsample.0", name + ".downsample.1",
          Convolution::Shape{
              .over = Over::space, .inputs = inputs, .outputs = outputs, .kernel = 1, .stride = stride});
    }
  }

  void prepare(const at::TensorOptions& options) {
    for (Factored& part : branch_) part.prepare(options);
    if (shortcut_) shortcut_->prepare(options);
  }

  at::Tensor operator()(const at::Tensor& x) const {
    return branch_[1](branch_[0](x),
                      shortcut_ ? (*shortcut_)(x.slice(1, 0, std::nullopt, 2).contiguous()) : x);
  }

 private:
  std::vector<Factored> branch_;
  std::optional<Convolution> shortcut_;
};

class R2Plus1D final : public Backbone {
 public:
  explicit R2Plus1D(Parameters& weights)
      : width_(weights.size("width", width_of(weights, "stem.3", "stem.4", 64))),
        stem_(weights, "stem", "stem.4",
              {.over = Over::space,
               .inputs = 3,
               .outputs = width_of(weights, "stem.0", "stem.1", (45 * width_ + 63) / 64),
               .kernel = 7,
               .stride = 2},
              width_, 1) {
    std::int64_t inputs = width_;
    for (int layer = 1; layer <= 4; ++layer) {
      const std::string name = fmt::format("layer{}", layer);
      const std::int64_t outputs =
          width_of(weights, name + ".0.conv1.0.3", name + ".0.conv1.1", width_ << (layer - 1));
      blocks_.emplace_back(weights, name + ".0", inputs, layer == 1 ? inputs : outputs, layer == 1 ? 1 : 2);
      if (layer > 1) inputs = outputs;
      blocks_.emplace_back(weights, name + ".1", inputs, inputs, 1);
    }
    features_ = inputs;
  }

  View default_view() const override { return View::severe(); }
  int smallest_crop() const override { return 1; }

  void prepare(const at::TensorOptions& options) override {
    stem_.prepare(options, true);
    for (Block& block : blocks_) block.prepare(options);
  }

  Features forward(const at::Tensor& clips) const override {
    at::Tensor x = stem_(clips);
    for (const Block& block : blocks_) x = block(x);
    const at::Tensor steps = x.mean({2, 3}, false, at::kFloat).slice(2, 0, features_);
    return {.pooled = steps.mean(1), .steps = steps};
  }

 private:
  std::int64_t width_;
  Factored stem_;
  std::vector<Block> blocks_;
  std::int64_t features_ = 0;
};

}  // namespace

Architecture r2plus1d_architecture() {
  return {.name = "r2plus1d_18",
          .anchors = {"stem.3.weight", "layer1.0.conv1.0.0.weight"},
          .config_keys = {"width"},
          .unused = {"fc."},
          .build = [](Parameters& weights) -> std::unique_ptr<Backbone> {
            return std::make_unique<R2Plus1D>(weights);
          }};
}

}  // namespace reelmark
