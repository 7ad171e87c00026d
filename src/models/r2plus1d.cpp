// The frozen R(2+1)D-18, and the layouts of its checkpoints.
#include "r2plus1d.hpp"

#include <ATen/ATen.h>

#include <boost/algorithm/string/replace.hpp>

#include "reelmark/weights/stored_tensors.hpp"

namespace reelmark {
namespace {

using r2plus1d::Convolution;

// With its batch norm folded in. Channels of zeros round up every width but that of the pixels.
ops::Convolution folded(const Convolution& layer, double epsilon, bool takes_pixels,
                        const at::TensorOptions& options) {
  const auto rounded = [](std::int64_t width) {
    return r2plus1d::round_up(width, ops::Convolution::channel_step);
  };
  const std::int64_t outputs = layer.weight.size(0);
  const std::int64_t inputs = layer.weight.size(1);
  const at::Tensor scale = layer.gain.to(at::kFloat) / (layer.variance.to(at::kFloat) + epsilon).sqrt();
  const at::Tensor bias = layer.bias.to(at::kFloat) - layer.mean.to(at::kFloat) * scale;
  std::vector<std::int64_t> shape = layer.weight.sizes().vec();
  shape[0] = rounded(outputs);
  shape[1] = takes_pixels ? inputs : rounded(inputs);
  const at::Tensor kernel = at::zeros(shape, at::kFloat);
  kernel.narrow(0, 0, outputs).narrow(1, 0, inputs).copy_(layer.weight).mul_(scale.view({-1, 1, 1, 1, 1}));
  release_pages(layer.weight);
  return {layer.planar(kernel, shape[0], shape[1]), at::constant_pad_nd(bias, {0, shape[0] - outputs}),
          layer.strides(), options};
}

class R2Plus1D final : public VideoNetwork {
 public:
  explicit R2Plus1D(Parameters& weights) : structure_(weights) {
    if (weights.layout() == "ctp" && weights.config().find("batch_norm_eps") == nullptr)
      weights.assume("SEVERE's batch_norm_eps of 1e-5 (Tubelet-Contrast pretrains with 1e-3)");
  }

  View default_view() const override { return View::severe(); }
  int smallest_crop() const override { return 1; }
  Model::Cost cost(const View& view) const override { return structure_.cost(view); }
  std::unique_ptr<Tunable> tunable(const TuningStart& start) const override {
    return r2plus1d::make_tunable(structure_, start);
  }

  // The widest layers go first, while there is most room for their temporary copies.
  void prepare(const at::TensorOptions& options) override {
    layers_.resize(structure_.convolutions.size());
    for (std::size_t i = layers_.size(); i-- > 0;) {
      layers_[i] = folded(structure_.convolutions[i], structure_.epsilon, i == 0, options);
      structure_.convolutions[i].weight.reset();
    }
  }

  Features forward(const at::Tensor& clips) const override {
    const at::Tensor steps =
        structure_.steps(clips, [&](std::size_t index, const at::Tensor& x, const ops::Finish& finish) {
          return layers_[index](x, finish);
        });
    return {.pooled = steps.mean(1), .steps = steps};
  }

 private:
  r2plus1d::Structure structure_;
  std::vector<ops::Convolution> layers_;
};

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

// By a weight that it alone has, or by the lack of all those that it replaces.
bool is_tclr(const Parameters& weights) {
  const std::string part = "layer4.0.conv1.";
  return weights.has(part + "0.weight") ||
         (weights.has(part + "1.weight") && !weights.has(part + "0.0.weight") &&
          !weights.has(part + "0.3.weight"));
}

}  // namespace

Architecture r2plus1d_architecture() {
  return {.name = "r2plus1d_18",
          .family = Model::Family::convolutional,
          .anchors = {"stem.3.weight", "layer1.0.conv1.0.0.weight"},
          .config_keys = {"width", "batch_norm_eps"},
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
          .build = [](Parameters& weights) -> std::unique_ptr<VideoNetwork> {
            return std::make_unique<R2Plus1D>(weights);
          }};
}

}  // namespace reelmark
